"""Any interleaving of edits and commands, against a model of what a SHIP must rest on."""

import shutil
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from maatml import steps
from maatml.errors import Refusal
from maatml.plan.compiler import compile_plan
from maatml.plan.edits import Edit, drafted
from tests.support import scored_rows, write_rows

BENCHMARKS = {"test.jsonl": scored_rows("test", 200), "next.jsonl": scored_rows("next", 120)}


class Folder(RuleBasedStateMachine):
    def __init__(self, template):
        super().__init__()
        self.folder = shutil.copytree(template, Path(mkdtemp(dir=template.parent)) / "model")
        write_rows(self.folder / "next.jsonl", BENCHMARKS["next.jsonl"])
        self.weights = next(self.folder.glob("output/runs/*/model/column.json"))
        self.benchmark = self.prepared = "test.jsonl"
        self.code, self.column = 0, "good"
        self.evaluated = self.state()

    def evaluation(self):
        return compile_plan(self.folder).plan.evaluation

    def state(self):
        return self.benchmark, self.evaluation().score_threshold, self.code

    def set(self, key, value):
        for path, text in drafted(compile_plan(self.folder), [Edit(key, value)]).items():
            path.write_text(text)

    @rule(floor=st.sampled_from([0.5, 0.9, 0.999]))
    def type_a_gate(self, floor):
        self.set(("evaluation", "gates", "accuracy", "min"), floor)

    @rule(threshold=st.sampled_from([0.4, 0.5, 0.9]))
    def type_a_threshold(self, threshold):
        self.set(("evaluation", "score_threshold"), threshold)

    @rule(name=st.sampled_from(sorted(BENCHMARKS)))
    def name_a_benchmark(self, name):
        model = self.folder / "model.yml"
        model.write_text(model.read_text().replace(self.benchmark, name))
        self.benchmark = name

    @rule(column=st.sampled_from(["good", "poor"]))
    def edit_the_weights(self, column):
        self.column = column
        self.weights.write_text(f'"{column}"')

    @rule()
    def edit_the_plugin(self):
        self.code += 1
        with (self.folder / "echo.py").open("a") as plugin:
            plugin.write("# edited\n")

    @rule()
    def prepare(self):
        steps.prepare(self.folder)
        self.prepared = self.benchmark

    @rule(gate=st.booleans())
    def evaluate(self, gate):
        with suppress(Refusal):
            steps.evaluate(self.folder, gate=gate)
            self.evaluated = self.state()

    @rule(
        how=st.sampled_from(
            [{"limit": 10}, {"split": "train"}, {"overrides": ["evaluation.score_threshold=0.45"]}]
        )
    )
    def explore(self, how):
        with suppress(Refusal):
            steps.evaluate(self.folder, **how)

    @rule(allow_lower=st.booleans())
    def derive_floors(self, allow_lower):
        with suppress(Refusal):
            steps.derive_gates(self.folder, write=True, allow_lower=allow_lower)

    @rule()
    def derive_a_threshold(self):
        with suppress(Refusal):
            steps.evaluate(self.folder, split="val")
            steps.derive_operating_point(self.folder, write=True)

    @invariant()
    def ships_exactly_on_fresh_passing_evidence(self):
        evaluation, rows = self.evaluation(), BENCHMARKS[self.benchmark]
        right = [
            (row["good"] >= (evaluation.score_threshold or 0.5)) == (row["expected"] == "yes") for row in rows
        ]
        is_fresh = (self.evaluated, self.prepared, self.column) == (self.state(), self.benchmark, "good")
        assert steps.ship_check(self.folder).ship == (
            is_fresh and sum(right) / len(rows) >= evaluation.gates["accuracy"].min
        )


def test_ship_is_never_said_on_stale_or_partial_evidence(folder):
    run_state_machine_as_test(
        lambda: Folder(folder), settings=settings(max_examples=15, stateful_step_count=14)
    )
