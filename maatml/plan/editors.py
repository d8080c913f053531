"""JSON Schemas, for editors to complete and check configuration with."""

from typing import Any, Literal

from pydantic import BaseModel, Field, create_model

from maatml.plan.evaluation import THRESHOLD
from maatml.plan.policy import QualityPolicy
from maatml.plan.policy_files import MAY_NAME_A_FILE
from maatml.plan.release import ReleasePolicy
from maatml.plan.schema import ModelFile, SmokeGates
from maatml.plan.table_evaluation import TableEvaluation
from maatml.registry import Registry

_DIALECT = "https://json-schema.org/draft/2020-12/schema"
_DEFAULTS: Any = (list[Any], Field([], description="Hydra's defaults list."))

FileKind = Literal["policy", "release", "evaluation"]


def model_schema(registry: Registry, threshold_key: str = THRESHOLD) -> dict[str, Any]:
    """The schema of model.yml, in which `architecture` decides the keys of `training` and `smoke`."""
    sections: dict[str, Any] = {"defaults": _DEFAULTS}
    for name, architecture in registry.architectures.items():
        smoke = create_model(f"Smoke_{name}", __base__=(architecture.training, SmokeGates))
        sections |= {f"training_{name}": (architecture.training, None), f"smoke_{name}": (smoke, None)}
    schema = schema_of(create_model("model.yml", __base__=ModelFile, **sections))

    properties = schema["properties"]
    schema["allOf"] = [
        {
            "if": {"properties": {"architecture": {"const": name}}, "required": ["architecture"]},
            "then": {"properties": {key: properties.pop(f"{key}_{name}") for key in ("training", "smoke")}},
        }
        for name in registry.architectures
    ]
    properties |= {"training": {"type": "object"}, "smoke": {"type": "object"}}
    properties["architecture"]["examples"] = sorted(registry.architectures)
    evaluation = schema["$defs"]["Evaluation"]["properties"]
    evaluation[threshold_key] = evaluation.pop(THRESHOLD)
    return schema


def file_schema(kind: FileKind) -> dict[str, Any]:
    if kind != "evaluation":
        return schema_of(QualityPolicy if kind == "policy" else ReleasePolicy)
    return schema_of(create_model("evaluation", __base__=TableEvaluation, defaults=_DEFAULTS))


def schema_of(section: type[BaseModel]) -> dict[str, Any]:
    schema: dict[str, Any] = _with_any_scalar_as_text(section.model_json_schema())
    for key in schema["properties"].keys() & MAY_NAME_A_FILE:
        schema["properties"][key]["anyOf"].append({"type": "string"})
    return {"$schema": _DIALECT} | schema


def _with_any_scalar_as_text(schema: Any) -> Any:
    """An editor takes `version: 1.10` for a number, where the compiler keeps the text."""
    if isinstance(schema, list):
        return [_with_any_scalar_as_text(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    widened = {"type": ["string", "number", "boolean"]} if schema.get("type") == "string" else {}
    return {name: _with_any_scalar_as_text(value) for name, value in schema.items()} | widened
