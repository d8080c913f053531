"""`plan`: what a folder's configuration comes to, and what `run` would do with it."""

from collections.abc import Sequence

from maatml.plan.tree import dotted
from maatml.records.results import DryRun
from maatml.steps.forecast import forecast
from maatml.steps.verdicts.provenance import derivations
from maatml.steps.workspace import Folder, Workspace


def plan(folder: Folder, *, smoke: bool = False, overrides: Sequence[str] = ()) -> DryRun:
    """The resolved plan, where each value came from, and what `run` would do. It writes nothing."""
    workspace = Workspace.open(folder, overrides)
    compiled = workspace.compiled
    steps = forecast(workspace, "smoke" if smoke else "production")
    derived = {name: " ".join(source.runs) for (name, _), source in derivations(workspace).items()}
    prepared = {} if steps[0].runs else workspace.corpus.populations
    return DryRun(
        plan=compiled.plan.values(),
        hash=compiled.hash,
        origins={dotted(key): str(compiled.origin(key)) for key in compiled.leaves},
        gates={
            name: f"derived from {derived[name]}" if name in derived else "typed"
            for name in compiled.plan.evaluation.gates
        },
        populations={name: it.rows for name, it in prepared.items()},
        steps=tuple(steps),
    )
