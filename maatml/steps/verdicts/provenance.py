"""Which gates were derived, and from which runs."""

from maatml.judge.floors import Derivations, Provenance, runs_in_note
from maatml.plan.evaluation import metric_of
from maatml.records.derivations import written_floors
from maatml.steps.workspace import Workspace


def derivations(workspace: Workspace) -> Derivations:
    """The limits that were derived and have not been retyped: by their record, or else by their comment."""
    written = {(it.gate, it.bound, it.limit): it for it in written_floors(workspace.output).read()}
    metrics, found = workspace.compiled.wiring.metrics(), {}
    for name, gate in workspace.plan.evaluation.gates.items():
        for bound, limit in gate.limits.items():
            line = workspace.compiled.origin(("evaluation", "gates", name, bound)).source
            if floor := written.get((name, bound, limit)):
                found[name, bound] = Provenance(floor.runs, floor.weights, floor.benchmark)
            elif runs := runs_in_note(line, limit, bound, metrics[metric_of(name, gate)]):
                found[name, bound] = Provenance(runs)
    return found
