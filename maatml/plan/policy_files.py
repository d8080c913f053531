"""Finding and reading a policy, and checking the metrics that it names."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from maatml.errors import Problem, Refusal, listing, refuse, suggest
from maatml.plan.documents import read_document
from maatml.plan.policy import Mention, QualityPolicy
from maatml.plan.shipped import shipped
from maatml.plan.tree import Key, Node, Origin, dotted
from maatml.plan.validation import validated
from maatml.registry import Metric
from maatml.stats.catalogue import METRICS

QUALITY_GATE = "quality_gate"
MAY_NAME_A_FILE = (QUALITY_GATE, "release")
BUILT_IN = {metric.name: metric for metrics in METRICS.values() for metric in metrics}

_SETS_A_RULE = re.compile(r"(min|max)(_\w+)?|allow_\w+")
_NULL = re.compile(r"\bnull\b|~", re.IGNORECASE)


def presets() -> dict[str, Path]:
    return {path.stem: path for path in sorted((shipped("conf") / "policy").glob("*.yaml"))}


def find_policy(name: Path | str) -> Path:
    """The file of that name, or else the preset."""
    if Path(name).is_file():
        return Path(name)
    if str(name) not in presets():
        raise refuse("no such file or preset", file=name, fix=f"The presets are: {listing(presets())}.")
    return presets()[str(name)]


def read_policy(name: Path | str) -> QualityPolicy:
    """A metric that is not built in may be a plugin's, so only the Report can show that it is missing."""
    tree = read_document(find_policy(name))
    policy = validated(QualityPolicy, tree)
    mentions = [mention for mention in policy.mentions() if mention.metric in BUILT_IN]
    if problems := [*_blank_limits(tree), *mention_problems(mentions, BUILT_IN, tree)]:
        raise Refusal(*problems)
    return policy


def find_file(name: str, folders: Sequence[Path], origin: Origin) -> Path:
    """The one file that a path in a configuration file can mean."""
    found = {path.resolve(): path for folder in reversed(folders) if (path := folder / name).is_file()}
    if len(found) > 1:
        message = f"'{name}' could be {' or '.join(map(str, found))}"
        raise Refusal(origin.problem(message, "Remove one, or give the whole path."))
    if not found:
        raise Refusal(origin.problem(f"there is no file '{name}'"))
    return next(iter(found.values()))


def with_file_read(tree: Node, key: str, folders: Sequence[Path]) -> Node:
    """The tree with a section that names a file replaced by what the file holds."""
    node = tree.get(key)
    if node is None or not isinstance(name := node.value, str):
        return tree
    is_preset = key == QUALITY_GATE and name in presets()
    path = presets()[name] if is_preset else find_file(name, folders, node.origin)
    return tree.merged(read_document(path, name).under([key]))


def policy_problems(
    policy: QualityPolicy, metrics: Mapping[str, Metric], slices: Sequence[str], tree: Node
) -> Iterator[Problem]:
    """Check the `quality_gate` of `tree` against the metrics and slice fields that will be measured."""
    mentions = [mention._replace(key=(QUALITY_GATE, *mention.key)) for mention in policy.mentions()]
    if section := tree.get(QUALITY_GATE):
        yield from _blank_limits(section, (QUALITY_GATE,))
    yield from mention_problems(mentions, metrics, tree)
    for alias, critical in policy.slices.critical.items():
        if slices and critical.column not in slices:
            origin = tree.nearest((QUALITY_GATE, "slices", "critical", alias, "column")).origin
            yield origin.problem(f"'{critical.column}' is not sliced by", suggest(critical.column, slices))


def _blank_limits(node: Node, key: Key = ()) -> Iterator[Problem]:
    """A template whose variable was unset leaves `max:`, which must not drop the rule."""
    for name, child in node.children.items():
        if child.value is None and _SETS_A_RULE.fullmatch(name) and not _NULL.search(child.origin.source):
            yield child.origin.problem(f"{dotted((*key, name))} is blank", "Give it a value, or delete it.")
        yield from _blank_limits(child, (*key, name))


def mention_problems(
    mentions: Sequence[Mention], metrics: Mapping[str, Metric], tree: Node
) -> Iterator[Problem]:
    for key, name, limits in mentions:
        origin = tree.nearest(key).origin
        if name not in metrics:
            yield origin.problem(f"{dotted(key)}: this model has no metric '{name}'", suggest(name, metrics))
        elif metrics[name].kind == "rate" and not all(0 <= limit <= 1 for limit in limits):
            yield origin.problem(f"{name} is a rate, so its limit lies from 0 to 1", "Write 85 % as 0.85.")
