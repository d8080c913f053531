"""The `isolation` and `pins` of a dataset."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from maatml.errors import suggest
from maatml.settings import Name, Names, Settings


class IsolationPolicy(Settings):
    val: Name | None = None
    """The level at which val shares nothing with train."""
    benchmark: Name | None = None
    """The level at which test shares nothing with train or val."""
    blind: Name | None = None
    """The level at which the blind rows share nothing with any others."""


class Isolation(Settings):
    fields: Names = Field(min_length=1)
    """Fields of every row, from fine to coarse."""
    policy: IsolationPolicy = IsolationPolicy()

    @model_validator(mode="after")
    def _levels_are_fields(self) -> Self:
        for population, level in self.policy:
            if level and level not in self.fields:
                fix = suggest(level, self.fields)
                raise ValueError(f"policy.{population} is '{level}', which is not among the fields. {fix}")
        return self

    def level(self, population: str) -> str | None:
        policy = self.policy
        return {"val": policy.val, "test": policy.benchmark, "blind": policy.blind}.get(population)


def split_pin(pin: str) -> tuple[str, str]:
    field, _, value = pin.partition(":")
    return field.strip(), value.strip()


def _check_pins(pins: tuple[str, ...]) -> tuple[str, ...]:
    for pin in pins:
        if not all(split_pin(pin)):
            raise ValueError(f"the pin '{pin}' is not a field and a value, as in 'camera:G339'")
    return pins


class Pins(Settings):
    val: Annotated[Names, AfterValidator(_check_pins)] = ()
    """The groups of val, each as `field:value`."""
    benchmark: Annotated[Names, AfterValidator(_check_pins)] = ()
    """The groups of test, each as `field:value`."""

    @model_validator(mode="after")
    def _pinned_once(self) -> Self:
        if both := set(map(split_pin, self.val)).intersection(map(split_pin, self.benchmark)):
            raise ValueError(f"{':'.join(min(both))} is pinned to both val and benchmark")
        return self

    def fields(self) -> list[str]:
        return [split_pin(pin)[0] for pin in (*self.val, *self.benchmark)]
