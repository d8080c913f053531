"""What an audit found."""

from typing import Literal

from pydantic import computed_field

from maatml.records.base import Part


class Check(Part):
    name: str
    status: Literal["pass", "warn", "fail"]
    detail: str
    fix: str | None = None


class Audit(Part):
    checks: tuple[Check, ...]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def ok(self) -> bool:
        return all(check.status != "fail" for check in self.checks)
