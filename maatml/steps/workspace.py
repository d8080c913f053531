"""A compiled model folder and its records: where every step starts."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from maatml.data.prepared import Population, current_lock, load_population, read_lock
from maatml.digests import digest_folder
from maatml.errors import refuse
from maatml.plan.compiled import Compiled
from maatml.plan.compiler import compile_plan
from maatml.plan.overrides import spell
from maatml.plan.schema import Plan
from maatml.plan.sweeps import refuse_launch
from maatml.plan.tree import dotted
from maatml.records.corpus import CorpusLock
from maatml.records.evaluations import Evaluations
from maatml.records.ledger import Ledger
from maatml.records.output import Output
from maatml.records.runs import Run, Runs

Folder = Path | str


@dataclass
class Workspace:
    """It remembers what it has read and hashed, so one serves a single command."""

    compiled: Compiled
    _populations: dict[str, Population] = field(default_factory=dict)
    _digests: dict[Path, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.folder: Path = self.compiled.folder
        self.plan: Plan = self.compiled.plan
        self.output = Output(self.folder)
        self.runs, self.ledger = Runs(self.output), Ledger(self.output)
        self.evaluations = Evaluations(self.output)

    @classmethod
    def open(cls, folder: Folder, overrides: Sequence[str] = ()) -> "Workspace":
        refuse_launch(overrides)
        workspace = cls(compile_plan(folder, overrides))
        workspace.runs.journal.check_ours()
        return workspace

    def under(self, compiled: Compiled) -> "Workspace":
        """The same folder and splits, under another plan that deals the rows alike."""
        other = Workspace(compiled, self._populations, self._digests)
        other.corpus = self.corpus
        return other

    def at_threshold(self, threshold: float | None) -> "Workspace":
        """The same folder, with its threshold overridden if that differs."""
        if threshold == self.plan.evaluation.score_threshold:
            return self
        override = f"{dotted(self.compiled.threshold_key)}={spell(threshold)}"
        return self.under(compile_plan(self.folder, [*self.compiled.overrides, override]))

    @cached_property
    def corpus(self) -> CorpusLock:
        """The lock of the splits on disk. They are prepared if they never were, and refused if stale."""
        if read_lock(self.folder) is None:
            from maatml.steps.preparation import prepare_plan

            return prepare_plan(self.compiled)
        return current_lock(self.folder, self.plan.dataset)

    def population(self, name: str) -> Population:
        if name not in self._populations:
            expected = self.corpus.populations[name].digest
            population = load_population(self.folder, self.plan.dataset, name)
            if population.digest != expected:
                raise refuse("the splits were prepared anew while this command ran", fix="Run it again.")
            self._populations[name] = population
        return self._populations[name]

    def trained_on(self, run: Run, split: str) -> int:
        """How many of a population's rows and groups the run has seen, by today's isolation."""
        from maatml.data.seen import overlap

        directory = self.output.run(run.run_id)
        seen = overlap(directory, self.plan.dataset, self.population(split), bool(run.selection))
        return seen.rows + seen.groups

    def weights(self, run: Run) -> Path:
        assert run.weights is not None
        return self.output.run(run.run_id) / run.weights

    def digest(self, weights: Path) -> str:
        if weights not in self._digests:
            self._digests[weights] = digest_folder(weights)
        return self._digests[weights]

    def weights_fault(self, run: Run) -> str | None:
        """Why the weights on disk are not those that the run trained."""
        if not self.weights(run).is_dir():
            return f"the weights of run {run.run_id} are missing"
        if self.digest(self.weights(run)) != run.weights_hash:
            return f"the weights of run {run.run_id} were changed after it was trained"
        return None
