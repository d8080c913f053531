"""`release-policy/v1`: whether a Report may leave the team, and which of its parts."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, PositiveInt

from maatml.settings import Name, Settings


class ReleasedSlice(Settings):
    column: Name
    value: Name | None = None
    """Unset, every value of the column is released, under a number."""


def _by_alias(slices: object) -> object:
    if isinstance(slices, list) and all(isinstance(column, str) for column in slices):
        return {column: {"column": column} for column in slices}
    return {} if slices is None else slices


ReleasedSlices = Annotated[
    dict[str, ReleasedSlice],
    BeforeValidator(_by_alias, json_schema_input_type=dict[str, ReleasedSlice] | list[str]),
]


class ReleasePolicy(Settings):
    schema_version: Literal["release-policy/v1"] = "release-policy/v1"
    id: Name = "release"
    """The name that the shared artifact goes by."""
    enabled: bool = False
    min_samples: PositiveInt = 20
    min_cell_size: PositiveInt = 5
    """No number that rests on fewer rows is released."""
    require_privacy_audit: bool = True
    include_quality_gate: bool = False
    """Release the quality gate's schema and status, and nothing else of it."""
    slices: ReleasedSlices = {}
    """The slices to release, by the alias that each goes by."""
