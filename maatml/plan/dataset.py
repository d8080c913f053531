"""The `dataset` section: where rows come from, and how they are dealt into populations."""

import math
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from maatml.settings import Name, Names, Seed, Settings, Share


class Dataset(Settings):
    seed_samples: Names = Field(min_length=1)
    """The rows to deal into train, val and test: a file, a list of files or a glob."""
    val_samples: Names = ()
    """Rows that join whatever the ratios deal to val."""
    benchmark_samples: Names = ()
    """Rows that join whatever the ratios deal to test."""
    format: Literal["jsonl_seed"] = "jsonl_seed"
    """Reads JSON Lines, CSV, TSV and Parquet."""
    id_field: Name = "sample_id"
    """Rows without it are known by a hash of their content and a repeat number."""
    request_field: Name | None = "request"
    """The text that the model reads."""
    features: Names = ()
    """The numeric and categorical columns that the model reads."""
    target_field: Name = "expected"
    positive_label: Name | None = None
    """The class that precision and recall are about. Unset, it is the later of the two in sort order."""
    group_by: Name | None = None
    """Rows that share this field stay in one population, and count as one cluster in every bound."""
    split_ratios: tuple[Share, Share, Share] = (0.8, 0.1, 0.1)
    """The shares of train, val and test."""
    seed: Seed | None = None
    """Set it to deal the rows anew."""
    duplicates: Literal["drop", "refuse", "keep"] = "drop"
    """What happens to a model input that stands in two populations."""
    output_schema: Name | None = Field(None, alias="schema")
    """A JSON Schema file that structured outputs must meet."""
    prompt_spec: Name | None = None
    """A JSON file with `system` and `user_template`."""
    user_placeholder: Name = "<<USER_REQUEST>>"
    """What stands for the request in `user_template`."""

    @field_validator("split_ratios")
    @classmethod
    def _sum_to_one(cls, ratios: tuple[float, float, float]) -> tuple[float, float, float]:
        if not math.isclose(sum(ratios), 1, abs_tol=1e-6):
            raise ValueError(f"the ratios add up to {sum(ratios):g}, not 1")
        return ratios

    @model_validator(mode="after")
    def _target_is_no_input(self) -> Self:
        if self.target_field in (self.request_field, *self.features):
            raise ValueError(f"the target '{self.target_field}' is also an input of the model")
        return self
