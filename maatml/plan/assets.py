"""The JSON files that a plan names: the prompt spec, and the schema of its outputs."""

import json
from pathlib import Path
from typing import Any

from maatml.errors import refuse, suggest
from maatml.plan.documents import MAX_DEPTH, read_text
from maatml.task import Prompt

_PROMPT_KEYS = ("system", "user_template")


def read_prompt(path: Path, placeholder: str) -> Prompt:
    spec = _read_object(path)
    if not any(key in spec for key in _PROMPT_KEYS):
        raise refuse("a prompt spec needs `system`, `user_template` or both", file=path)
    for key in spec.keys() - _PROMPT_KEYS:
        # Other tools keep keys of their own here, so only a near miss is refused.
        if (fix := suggest(key, set(_PROMPT_KEYS) - spec.keys())).startswith("Did"):
            raise refuse(f"unknown key '{key}'", file=path, fix=fix)
    system, template = spec.get("system") or "", spec.get("user_template") or placeholder
    if not (isinstance(system, str) and isinstance(template, str)):
        raise refuse("`system` and `user_template` must be text", file=path)
    if placeholder not in template:
        fix = "Put it in the template, or name yours in dataset.user_placeholder."
        raise refuse(
            f"user_template lacks {placeholder}, so no request would reach the model", file=path, fix=fix
        )
    return Prompt(system, template, placeholder)


def read_output_schema(path: Path) -> dict[str, Any]:
    from jsonschema import SchemaError, validators

    schema = _read_object(path)
    try:
        validators.validator_for(schema).check_schema(schema)
    except SchemaError as error:
        raise refuse(f"not a valid JSON Schema at {error.json_path}: {error.message}", file=path) from None
    return schema


def _read_object(path: Path) -> dict[str, Any]:
    try:
        value = json.loads(read_text(path).removeprefix("\ufeff"))
    except json.JSONDecodeError as error:
        raise refuse(f"not valid JSON: {error.msg}", file=path, line=error.lineno) from None
    except RecursionError:
        raise refuse(f"values nest deeper than {MAX_DEPTH} levels", file=path) from None
    if not isinstance(value, dict):
        raise refuse("the file must hold one JSON object", file=path)
    return value
