"""The `dataset` section: where rows come from, and how they are dealt into populations."""

import math
from typing import Literal, Self

from pydantic import Field, JsonValue, field_validator, model_validator

from maatml.plan.isolation import Isolation, Pins
from maatml.settings import Name, Names, Seed, Settings, Share
from maatml.task import MESSAGES

FAMILY = "family"

# Files are compared by their content, and the rest of these keys have no say in the splits.
_NOT_OF_THE_SPLITS = {
    *("seed_samples", "val_samples", "benchmark_samples", "blind_samples"),
    *("positive_label", "output_schema", "prompt_spec", "user_placeholder"),
}


class Dataset(Settings):
    seed_samples: Names = Field(min_length=1)
    """The rows to deal into train, val and test: a file, a list of files or a glob."""
    val_samples: Names = ()
    """Rows that join whatever the ratios deal to val."""
    benchmark_samples: Names = ()
    """Rows that join whatever the ratios deal to test."""
    blind_samples: Names = ()
    """Rows that are kept apart from all three, and spent once for each candidate."""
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
    isolation: Isolation | None = None
    """The levels of grouping, and the one at which each held-out population stands apart."""
    pins: Pins = Pins()
    """Groups that make up a held-out population, in place of those that the ratios deal to it."""
    attribution: Name | None = None
    """A Markdown table with the licence and sign-off of each source of rows."""
    attribution_field: Name = "source"
    """The field in which a row names its entry in that table."""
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

    def split_settings(self) -> dict[str, JsonValue]:
        """The keys that decide the splits, where they differ from their defaults."""
        settings = self.model_dump(mode="json", exclude=_NOT_OF_THE_SPLITS, exclude_defaults=True)
        return settings | ({"attribution": True} if self.attribution else {})

    def dealing_level(self) -> str | None:
        """The field whose groups are dealt whole. With none, it is `family` where rows have it."""
        if self.isolation is None:
            return self.group_by
        fields, policy = self.isolation.fields, self.isolation.policy
        if self.group_by and self.group_by not in fields:
            return self.group_by
        levels = [level for level in (self.group_by, policy.val, policy.benchmark) if level]
        return max(levels, key=fields.index, default=None)

    def cluster_field(self) -> str:
        return self.group_by or self.dealing_level() or FAMILY

    def boundaries(self, population: str) -> dict[str, str]:
        """The fields in which a population shares no value with those before it, and the keys that say so."""
        fields = {}
        if self.group_by or self.dealing_level() is None:
            fields[self.cluster_field()] = "group_by"
        elif self.isolation and not self.isolation.level(population):
            fields[self.cluster_field()] = "isolation.policy"
        if self.isolation and (level := self.isolation.level(population)):
            fields[level] = f"isolation.policy.{'benchmark' if population == 'test' else population}"
        return fields

    def group_fields(self) -> list[str]:
        """The fields that deal, pin or part the populations."""
        parting = [field for name in ("val", "test", "blind") for field in self.boundaries(name)]
        return list(dict.fromkeys([self.cluster_field(), *parting, *self.pins.fields()]))

    def required_fields(self) -> dict[str, str]:
        """The fields that every row fills besides its input and target, and the keys that name them."""
        fields = dict.fromkeys(self.isolation.fields if self.isolation else (), "isolation.fields")
        if self.group_by:
            fields[self.group_by] = "group_by"
        if self.attribution:
            fields[self.attribution_field] = "attribution_field"
        return fields

    def expected_fields(self) -> dict[str, str]:
        """The fields that every file has, though some rows may leave them empty."""
        fields = dict.fromkeys(self.features, "features")
        for key in ("id_field", "request_field"):
            if (field := getattr(self, key)) not in (None, Dataset.model_fields[key].default):
                fields[field] = key
        return fields

    def named_fields(self) -> list[str]:
        fields = [self.id_field, self.request_field, self.target_field, MESSAGES, *self.features]
        return [field for field in (*fields, *self.group_fields(), *self.required_fields()) if field]
