"""Config groups: Hydra works out which files a defaults list and some choices come to, and in what order."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hydra._internal.config_repository import ConfigRepository
from hydra._internal.defaults_list import create_defaults_list
from hydra.core.default_element import ResultDefault
from hydra.core.object_type import ObjectType
from hydra.core.override_parser import types
from hydra.errors import HydraException, MissingConfigException
from hydra.plugins.config_source import ConfigResult, ConfigSource
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from maatml.errors import Refusal, suggest
from maatml.plan.documents import Drafts, parse_document, read_text
from maatml.plan.overrides import Override
from maatml.plan.shipped import shipped
from maatml.plan.tree import Node

_PRIMARY = "_primary_"
_SUFFIXES = (".yaml", ".yml")


def layers(file: Path, choices: Sequence[Override], drafts: Drafts) -> Iterator[Node]:
    """The tree of each file, moved to its package, in the order that they merge."""
    repository = _Repository(file, drafts)
    for default in repository.defaults_list(choices):
        package = default.package.split(".") if default.package else []
        yield repository.tree(default.config_path or "").without("defaults").under(package)


@dataclass
class _Source(ConfigSource):
    """Shows Hydra only each file's header and defaults list. The values keep their text and lines."""

    root: Path
    provider: str
    """What an origin puts before the path of a file."""
    drafts: Drafts
    primary: Path | None = None
    trees: dict[str, Node] = field(default_factory=dict)
    path: str = ""

    @staticmethod
    def scheme() -> str:
        return "maatml"

    def available(self) -> bool:
        return True

    def is_group(self, config_path: str) -> bool:
        return self.primary is None and (self.root / config_path).is_dir()

    def is_config(self, config_path: str) -> bool:
        return self._file(config_path) is not None

    def list(self, config_path: str, results_filter: ObjectType | None) -> list[str]:
        return sorted(file.stem for file in (self.root / config_path).iterdir() if file.suffix in _SUFFIXES)

    def load_config(self, config_path: str) -> ConfigResult:
        name, text = self._read(config_path)
        if config_path not in self.trees:
            self.trees[config_path] = parse_document(text, name)
        defaults = self.trees[config_path].get("defaults")
        if defaults and "${" in str(defaults.plain()):
            message = "a defaults list names its options outright, without ${...}"
            raise Refusal(defaults.origin.problem(message))
        config = OmegaConf.create({"defaults": self._entries(defaults.plain())} if defaults else {})
        header = self._get_header_dict("" if self.primary else text.removeprefix("\ufeff"))
        return ConfigResult(self.provider, name, config, header)

    def _entries(self, entries: object) -> object:
        if not (self.primary and isinstance(entries, list)):
            return entries or []
        # Nothing stands above the primary file, so there `override trainer` can only mean `trainer`.
        return [
            {group.removeprefix("override "): option for group, option in entry.items()}
            if isinstance(entry, dict)
            else entry
            for entry in entries
        ]

    def _read(self, config_path: str) -> tuple[str, str]:
        file = self._file(config_path)
        assert file is not None
        name = self.provider + file.relative_to(self.root).as_posix()
        return name, self.drafts.get(file) or read_text(file)

    def _file(self, config_path: str) -> Path | None:
        if self.primary:
            return self.primary if config_path == _PRIMARY else None
        files = (self.root / f"{config_path}{suffix}" for suffix in ("", *_SUFFIXES))
        return next((file for file in files if file.suffix in _SUFFIXES and file.is_file()), None)


class _Repository(ConfigRepository):
    """Built without Hydra's process-wide registries, so it works inside someone else's Hydra app."""

    def __init__(self, file: Path, drafts: Drafts) -> None:
        self.own = [
            _Source(file.parent, "", drafts, primary=file),
            _Source(file.parent / "conf", "conf/", drafts),
            _Source(shipped("conf"), "maatml:conf/", drafts),
        ]
        self.sources = list(self.own)

    def tree(self, config_path: str) -> Node:
        return next(source.trees[config_path] for source in self.own if config_path in source.trees)

    def defaults_list(self, groups: Sequence[Override]) -> list[ResultDefault]:
        listed = {default.override_key for default in self._resolve([], ())} if groups else set()
        return self._resolve([self._choice(override, override.name in listed) for override in groups], groups)

    def _choice(self, override: Override, is_listed: bool) -> types.Override:
        group, _, package = override.name.partition("@")
        if override.deletes:
            return types.Override(types.OverrideType.DEL, group, None, None, package or None, override.text)
        option, options = override.node().plain(), self.get_group_options(group)
        if option not in options:
            fix = suggest(str(option), options)
            raise Refusal(override.origin.problem(f"{group} has no option '{option}'", fix))
        kind = types.OverrideType.CHANGE if is_listed else types.OverrideType.ADD
        return types.Override(kind, group, types.ValueType.ELEMENT, option, package or None, override.text)

    def _resolve(self, choices: list[types.Override], groups: Sequence[Override]) -> list[ResultDefault]:
        try:
            resolved = create_defaults_list(self, _PRIMARY, choices, prepend_hydra=False, skip_missing=False)
            return resolved.defaults
        except (HydraException, OmegaConfBaseException, ValueError, RecursionError) as error:
            origin = groups[0].origin if groups else self.tree(_PRIMARY).nearest(["defaults"]).origin
            fix = None
            if isinstance(error, MissingConfigException) and error.missing_cfg_file:
                group, _, option = error.missing_cfg_file.rpartition("/")
                fix = suggest(option, self.get_group_options(group))
            message = str(error).strip().splitlines()[0].replace(f"In '{_PRIMARY}': ", "")
            raise Refusal(origin.problem(f"the defaults list cannot be composed: {message}", fix)) from None
