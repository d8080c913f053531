"""The settings of a cohort, from options or from a YAML file."""

from collections.abc import Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import Annotated, Any, Literal, TypedDict, get_args

from pydantic import AfterValidator, BeforeValidator, Field

from maatml.errors import refuse, suggest
from maatml.plan.overrides import Override, parse_override, spell
from maatml.plan.tree import Node, Origin
from maatml.plan.validation import validated
from maatml.settings import Name, Names, Seed, Settings, Share

Axis = Literal["outcome", "mode", "tool", "recovery", "turns", "confidence", "tag"]
AXES: tuple[Axis, ...] = get_args(Axis)

StratumKey = tuple[str, str]
"""An axis and one of its values."""

FIXED_VALUES = {
    "mode": ("write", "read-only", "no-tools", "unknown"),
    "recovery": ("clean", "recovered", "unrecovered", "unknown"),
    "turns": ("single", "short", "long"),
}


def stratum_key(name: str) -> StratumKey:
    axis, _, value = name.partition("=")
    return axis.strip(), value.strip()


def _stratum(name: str) -> str:
    axis, value = stratum_key(name)
    if not value:
        raise ValueError("must name a stratum as AXIS=VALUE, such as tool=issue_refund")
    if axis not in AXES:
        raise ValueError(f"there is no axis '{axis}'. {suggest(axis, AXES)}")
    if value not in FIXED_VALUES.get(axis, (value,)):
        raise ValueError(f"{axis} has no value '{value}'. {suggest(value, FIXED_VALUES[axis])}")
    return f"{axis}={value}"


def split_commas(value: Any) -> Any:
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return value or ()


_LIST = BeforeValidator(split_commas)
# Put in order, so that the order in which they were typed cannot change the cohort's bytes.
_SORTED = AfterValidator(lambda names: tuple(sorted(set(names))))
_Strata = Annotated[tuple[Annotated[str, AfterValidator(_stratum)], ...], _LIST, _SORTED]


class CohortSettings(Settings):
    axes: Annotated[tuple[Axis, ...], _LIST, _SORTED, Field(min_length=1)] = tuple(sorted(AXES))
    target: int = Field(10, ge=1)
    """The fewest runs to select from each stratum."""
    rare_threshold: int = Field(3, ge=0)
    """A stratum with no more runs than this is rare."""
    high_consequence_tags: Annotated[tuple[Name, ...], _LIST, _SORTED] = ()
    high_consequence: _Strata = ()
    """Strata of any axis whose every run is selected."""
    declare: _Strata = ()
    """Strata that must reach the target, even if no run has shown them yet."""
    seed: Seed = 0
    tolerance: float = Field(0.1, ge=1e-6)
    """How far a metric may move, and its interval reach, in a stable cohort."""
    holdout: Share = 0.5
    """The share of tasks that is held out."""
    read_tools: Annotated[tuple[Name, ...], _LIST, _SORTED] = ()
    write_tools: Annotated[tuple[Name, ...], _LIST, _SORTED] = ()
    allow_payload: bool = False
    """Whether a tool's reply may be read to tell whether it failed."""

    @property
    def consequential(self) -> set[StratumKey]:
        return {*map(stratum_key, self.high_consequence), *(("tag", it) for it in self.high_consequence_tags)}

    @property
    def named(self) -> set[StratumKey]:
        return self.consequential | set(map(stratum_key, self.declare))


class CohortRequest(CohortSettings):
    """The settings with the files that they apply to. In a YAML file, paths start from its folder."""

    traces: Names = ()
    out: Name | None = None
    tags: Name | None = None
    scores: Name | None = None
    expand_from: Name | None = None
    skip_malformed: bool = False

    def settings(self, earlier: CohortSettings | None = None) -> CohortSettings:
        """What was not set comes from the cohort being expanded. Consent to read payload never does."""
        given = (self.model_fields_set | {"allow_payload"}) & CohortSettings.model_fields.keys()
        return (earlier or CohortSettings()).model_copy(update={name: getattr(self, name) for name in given})


Words = str | Sequence[str] | None
"""A list, or one text with commas."""


class ReadingOptions(TypedDict, total=False):
    """Keys of a `CohortRequest` as a caller gives them. One that is None or False was not given."""

    read_tools: Words
    write_tools: Words
    allow_payload: bool
    skip_malformed: bool


class CohortOptions(ReadingOptions, total=False):
    out: Path | str | None
    axes: Words
    target: int | None
    rare_threshold: int | None
    tags: Path | str | None
    high_consequence_tags: Words
    high_consequence: Words
    declare: Words
    seed: int | None
    tolerance: float | None
    holdout: float | None
    scores: Path | str | None
    expand_from: Path | str | None


_PATHS = ("traces", "out", "tags", "scores", "expand_from")
_FROZEN = ("seed", "axes", "holdout", "read_tools", "write_tools", "allow_payload")


def compile_request(
    file: Path | None, options: Mapping[str, object], overrides: Sequence[str] = ()
) -> CohortRequest:
    """Overrides lie over the file, and options over both."""
    changes = [parse_override(text) for text in overrides]
    given = {
        name: _option(name, value)
        for name, value in options.items()
        if value is not None and value is not False
    }
    tree = _composed(file, changes).merged(Node(given, Origin("options")))
    request = validated(CohortRequest, tree)
    folder, placed = file.parent if file else Path(), dict[str, object]()
    for name in set(_PATHS).difference(given, (change.name for change in changes)):
        if isinstance(paths := getattr(request, name), str):
            placed[name] = str(folder / paths)
        elif paths:
            placed[name] = tuple(str(folder / path) for path in paths)
    return request.model_copy(update=placed)


def _composed(file: Path | None, changes: Sequence[Override]) -> Node:
    if file is None:
        settings = (change.node().under(change.key) for change in changes)
        return reduce(Node.merged, settings, Node({}, Origin("options")))

    from maatml.plan.composition import compose

    if not file.is_file():
        raise refuse("no such file", file=file)
    return compose(file, changes).tree


def _option(name: str, value: object) -> Node:
    origin = Origin(f"--{name.replace('_', '-')}")
    if isinstance(value, list | tuple):
        return Node([Node(str(item), origin) for item in value], origin)
    return Node(str(value), origin)


def check_drift(settings: CohortSettings, earlier: CohortSettings, file: Path) -> None:
    """Refuse a change that would sort or draw the frozen runs differently."""
    for name in _FROZEN:
        if (was := getattr(earlier, name)) != (now := getattr(settings, name)):
            message = f"{name} drift: this cohort was frozen with {spell(was)}, and now it is {spell(now)}"
            raise refuse(message, file=file, fix=f"Keep {name} as it was, or start a new cohort.")
