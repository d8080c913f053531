"""Which step each key bears on. Fingerprints, `diff` and the standing of overrides all follow from it."""

from collections.abc import Mapping
from typing import Any, Literal

from maatml.digests import digest_value
from maatml.plan.tree import Key, dotted

Stage = Literal["prepare", "train", "evaluate", "verdict", "export"]
STAGES: tuple[Stage, ...] = ("prepare", "train", "evaluate", "verdict", "export")

# The longest matching prefix decides. None: the key changes no result.
_FIRST_STAGE: dict[str, Stage | None] = {
    "dataset": "prepare",
    "corpus": "prepare",
    "architecture": "train",
    "base_model": "train",
    "training": "train",
    "dataset.prompt_spec": "train",
    "dataset.user_placeholder": "train",
    "contents.prompt_spec": "train",
    "contents.architecture": "train",
    "evaluation": "evaluate",
    "plugins": "evaluate",
    "contents": "evaluate",
    "dataset.schema": "evaluate",
    "dataset.positive_label": "evaluate",
    "evaluation.gates": "verdict",
    "evaluation.gates_benchmark": "verdict",
    "evaluation.operating_point": "verdict",
    "quality_gate": "verdict",
    "evaluation.batch_size": None,
    "evaluation.cache_predictions": None,
    "distill": None,
    "smoke": None,
    "trainer": None,
    "logger": None,
}

# Keys that only name files. Fingerprints bind what the files hold instead.
_FILE_NAMES = {
    "plugins",
    *(f"dataset.{name}_samples" for name in ("seed", "val", "benchmark", "blind")),
    *(f"dataset.{name}" for name in ("attribution", "attribution_field", "prompt_spec", "schema")),
}

# Read by `prepare`, and again when rows are measured.
_ALSO_MEASURED = {"dataset.target_field", "dataset.group_by"}


def first_stage(key: Key) -> Stage | None:
    """The earliest step whose result the key changes. Every later step goes stale with it."""
    prefixes = (dotted(key[:length]) for length in range(len(key), 0, -1))
    return next((_FIRST_STAGE[prefix] for prefix in prefixes if prefix in _FIRST_STAGE), "export")


def stale_stages(key: Key) -> tuple[Stage, ...]:
    stage = first_stage(key)
    return STAGES[STAGES.index(stage) :] if stage else ()


def shapes_weights(key: Key) -> bool:
    return first_stage(key) in ("prepare", "train")


def belongs_to_run(key: Key) -> bool:
    """Whether a Report is still release evidence when this key was overridden."""
    return key[0] in ("training", "trainer", "logger") or (key[0] == "smoke" and key[1:2] != ("gates",))


def recipe_of(leaves: Mapping[Key, Any]) -> str:
    """The fingerprint of all that decides a run's weights, but for the rows themselves."""
    return digest_value(_bearing({key: value for key, value in leaves.items() if shapes_weights(key)}))


def measurement_of(leaves: Mapping[Key, Any]) -> dict[str, Any]:
    """The settings that decide a Report's numbers, given the weights and the rows."""
    shared = {dotted(key): value for key, value in leaves.items() if dotted(key) in _ALSO_MEASURED}
    return _bearing({key: value for key, value in leaves.items() if first_stage(key) == "evaluate"}) | shared


def _bearing(leaves: Mapping[Key, Any]) -> dict[str, Any]:
    # Unset keys are left out, so that a release which adds one does not age every stored run.
    return {
        dotted(key): value
        for key, value in leaves.items()
        if dotted(key) not in _FILE_NAMES and value not in (None, [])
    }
