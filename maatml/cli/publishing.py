"""The files that a verdict can also be written to, for a CI system to show."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from maatml.cli.answers import Result
from maatml.errors import Problem, Refusal
from maatml.judge.rules import Condition, judge, worst
from maatml.records.decisions import Decision
from maatml.records.files import write_atomically
from maatml.render.blocks import Banner, Block
from maatml.render.junit import as_junit
from maatml.render.markdown import as_markdown


@dataclass(frozen=True)
class Outlets:
    command: str
    junit: Path | None
    summary: Path | None
    html: Path | None

    def around(self, call: Callable[[], Result]) -> Result:
        """Carry out a command, and write its verdict to each file."""
        # Written first, so that not even a kill leaves an earlier verdict in these files.
        self._publish_none([Problem("the command did not finish")])
        try:
            result = call()
        except Refusal as refusal:
            self._publish_none(refusal.problems)
            raise
        view = [] if isinstance(result.view, str) else list(result.view)
        self._publish(result.decisions or _decisions_in(result.data), view)
        return replace(result, view=view)

    def _publish(self, decisions: Mapping[str, Decision], view: Sequence[Block]) -> None:
        # The answer leads, whether the view has its own or the decisions give it.
        banners = [block for block in view if isinstance(block, Banner)]
        banner = banners[-1] if banners else _banner(decisions)
        if not banner.details:
            met = [
                it.reason
                for part in decisions.values()
                for it in part.rules
                if it.bound and it.tier == "blocking"
            ]
            banner = replace(banner, details=met)
        blocks = [banner, *(it for it in view if it not in banners)]
        if self.junit:
            write_atomically(self.junit, as_junit(self.command, decisions).encode())
        if self.summary:
            write_atomically(self.summary, as_markdown(blocks, self.command).encode())
        if self.html:
            from maatml.render.page import as_page

            write_atomically(self.html, as_page(self.command, blocks).encode())

    def _publish_none(self, problems: Sequence[Problem]) -> None:
        self._publish({"input": judge(Condition("usable", None, str(it)) for it in problems)}, [])


def _decisions_in(result: Any) -> dict[str, Decision]:
    """The result itself if it is a Decision, and otherwise those among its attributes."""
    if isinstance(result, Decision):
        return {"policy": result}
    return {name: value for name, value in result if isinstance(value, Decision)}


def _banner(decisions: Mapping[str, Decision]) -> Banner:
    if not decisions:
        return Banner("NO VERDICT", "investigate", ["Nothing was judged."])
    status = worst(decision.status for decision in decisions.values())
    return Banner(status.upper(), status, [reason for it in decisions.values() for reason in it.reasons])
