"""`schema`: what configuration may hold, for editors."""

from pathlib import Path
from typing import Any

from maatml.plan.compiler import compile_plan
from maatml.plan.editors import FileKind, file_schema, model_schema
from maatml.plan.plugins import load_plugins


def schema(folder: Path | str | None = None, *, of: FileKind | None = None) -> dict[str, Any]:
    """The JSON Schema of model.yml, or `of` another file. A folder adds its plugins and threshold key."""
    if of:
        return file_schema(of)
    if folder is None:
        return model_schema(load_plugins())
    compiled = compile_plan(folder)
    return model_schema(load_plugins(compiled.plugin_paths), compiled.threshold_key[-1])
