"""`prepare`: deal a folder's rows into populations."""

from collections.abc import Sequence
from pathlib import Path

from maatml.data import preparation
from maatml.data.problems import DatasetProblem
from maatml.errors import Problem, Refusal
from maatml.plan.compiled import Compiled
from maatml.plan.compiler import compile_plan
from maatml.progress import log
from maatml.records.corpus import CorpusLock

_WORTH_A_WARNING = 0.1


def prepare(folder: Path | str, *, overrides: Sequence[str] = ()) -> CorpusLock:
    """Write `output/prepared/`, and return its lock."""
    return prepare_plan(compile_plan(folder, overrides))


def prepare_plan(compiled: Compiled) -> CorpusLock:
    try:
        lock = preparation.prepare(compiled.folder, compiled.plan.dataset)
    except Refusal as refusal:
        raise Refusal(*(_placed(problem, compiled) for problem in refusal.problems)) from None
    test = lock.populations["test"]
    if test.repeats.shared > _WORTH_A_WARNING * test.rows:
        advice = "If they are copies, the test score will flatter: remove them, or name a group_by."
        log.warning(
            "%s of %s test rows repeat an input of another population. %s",
            test.repeats.shared,
            test.rows,
            advice,
        )
    return lock


def _placed(problem: Problem, compiled: Compiled) -> Problem:
    if isinstance(problem, DatasetProblem):
        return compiled.problem(("dataset", *problem.key), problem.message, problem.fix)
    return problem
