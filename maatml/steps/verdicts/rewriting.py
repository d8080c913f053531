"""`--write`: putting derived values into a folder's configuration."""

from collections.abc import Sequence
from difflib import unified_diff

from maatml.errors import refuse
from maatml.plan.compiler import compile_plan
from maatml.plan.documents import read_text
from maatml.plan.edits import Edit, drafted
from maatml.records.files import write_atomically
from maatml.steps.workspace import Workspace


def rewrite(workspace: Workspace, edits: Sequence[Edit]) -> str:
    """Apply the edits, and return them as a unified diff."""
    lines: list[str] = []
    with workspace.output.locked():
        if compile_plan(workspace.folder).hash != workspace.compiled.hash:
            raise refuse("the configuration was edited while this command ran", fix="Run it again.")
        for path, text in drafted(workspace.compiled, edits).items():
            name = workspace.output.relative(path)
            before, after = read_text(path).splitlines(), text.splitlines()
            lines += unified_diff(before, after, name, name, n=1, lineterm="")
            write_atomically(path, text.encode())
    return "\n".join(lines)
