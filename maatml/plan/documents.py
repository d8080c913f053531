"""Reading a YAML or JSON file of configuration into a tree."""

from collections.abc import Mapping
from pathlib import Path

from ruamel.yaml import YAML, nodes
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from maatml.errors import Problem, Refusal, refuse
from maatml.plan.tree import Node, Origin

Drafts = Mapping[Path, str]
"""Texts to read in place of the files at these paths."""

MAX_BYTES = 256 * 1024
MAX_DEPTH = 32
MAX_VALUES = 50_000

_NO_BREAK_SPACE = "There is a no-break space here, as pasted from a page. Type an ordinary one."
_NULL, _MERGE = "tag:yaml.org,2002:null", "tag:yaml.org,2002:merge"


def read_text(path: Path) -> str:
    """The text of a configuration file, with its line ends and any byte-order mark as they are."""
    if not path.is_file():
        raise refuse("no such file", file=path)
    if path.stat().st_size > MAX_BYTES:
        raise refuse(f"a configuration file may hold at most {MAX_BYTES // 1024} KiB", file=path)
    try:
        return path.read_bytes().decode()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise refuse("the text is not UTF-8", file=path, line=line, fix="Save it as UTF-8.") from None


def read_document(path: Path, name: str | None = None) -> Node:
    """The mapping that a file holds. Origins call the file `name`."""
    return parse_document(read_text(path), name or str(path))


def parse_document(text: str, name: str) -> Node:
    reader = _Reader(text, name)
    tree = reader.node(compose_yaml(text, name), Origin(name), depth=0)
    if reader.problems:
        raise Refusal(*reader.problems)
    if tree.value is None:
        return Node({}, tree.origin)
    if not isinstance(tree.value, dict):
        raise refuse("the file must hold `key: value` lines", file=name, line=1)
    return tree


def compose_yaml(text: str, name: str) -> nodes.Node | None:
    """ruamel's own nodes, whose marks say where in `text` each one stands."""
    try:
        root: nodes.Node | None = YAML(typ="safe", pure=True).compose(text)
    except MarkedYAMLError as error:
        raise Refusal(_syntax_problem(error, _Reader(text, name))) from None
    except YAMLError as error:
        raise refuse(f"not valid YAML: {str(error).splitlines()[0]}", file=name) from None
    except RecursionError:
        raise refuse(f"values nest deeper than {MAX_DEPTH} levels", file=name) from None
    return root


def _syntax_problem(error: MarkedYAMLError, reader: "_Reader") -> Problem:
    origin = reader.origin((error.problem_mark or error.context_mark).line)
    fix = None
    nearby = "".join(reader.lines[max((origin.line or 0) - 2, 0) : origin.line])
    if "\t" in nearby:
        fix = "Use spaces, not tabs."
    elif "\xa0" in nearby:
        fix = _NO_BREAK_SPACE
    elif error.context and error.context_mark and error.context_mark.line + 1 != origin.line:
        fix = f"This came up {error.context} that starts on line {error.context_mark.line + 1}."
    return origin.problem(f"not valid YAML: {error.problem}", fix)


class _Reader:
    def __init__(self, text: str, name: str) -> None:
        self.name = name
        self.lines = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n").split("\n")
        self.problems: list[Problem] = []
        self.values = 0

    def origin(self, index: int) -> Origin:
        return Origin(self.name, index + 1, self.lines[index] if index < len(self.lines) else "")

    def node(self, source: nodes.Node | None, origin: Origin, depth: int) -> Node:
        # Aliases are counted as they expand, which is what stops a few lines from becoming millions.
        self.values += 1
        if self.values > MAX_VALUES:
            raise Refusal(origin.problem(f"the file expands to more than {MAX_VALUES:,} values"))
        if depth > MAX_DEPTH:
            raise Refusal(origin.problem(f"values nest deeper than {MAX_DEPTH} levels"))
        if isinstance(source, nodes.MappingNode):
            return Node(self.mapping(source, depth + 1), origin)
        if isinstance(source, nodes.SequenceNode):
            items = [self.node(item, self.origin(item.start_mark.line), depth + 1) for item in source.value]
            return Node(items, origin)
        return Node(None if source is None or source.tag == _NULL else source.value, origin)

    def mapping(self, source: nodes.MappingNode, depth: int) -> dict[str, Node]:
        inherited: dict[str, Node] = {}
        own: dict[str, Node] = {}
        for key, value in source.value:
            origin = self.origin(key.start_mark.line)
            child = self.node(value, origin, depth)
            if key.tag == _MERGE:
                for parent in child.value if isinstance(child.value, list) else [child]:
                    inherited = parent.children | inherited
            elif not isinstance(key, nodes.ScalarNode):
                self.problems.append(origin.problem("a key must be plain text", "Put it in quotes."))
            elif "\xa0" in (key.value[:1], key.value[-1:]):
                self.problems.append(origin.problem("the key is padded", _NO_BREAK_SPACE))
            elif key.value in own:
                lines = f"lines {own[key.value].origin.line} and {origin.line}"
                self.problems.append(
                    origin.problem(f"'{key.value}' is set twice, on {lines}", "Keep one of them.")
                )
            else:
                own[key.value] = child
        return inherited | own
