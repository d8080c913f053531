"""The command that derives gates from evidence."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from maatml import steps
from maatml.cli.answers import Result
from maatml.cli.options import JUDGE, Folder, Write
from maatml.cli.shell import command, subcommands


@command("derive", group=subcommands("gates", "Derive floors from evidence.", JUDGE))
def derive_gates(
    folder: Folder,
    more_runs: Annotated[list[str] | None, Argument(metavar="[RUN]...", help="Further runs.")] = None,
    run: Annotated[
        list[str] | None, Option("--run", metavar="RUN", help="Over several, the lowest floor stands.")
    ] = None,
    seed_study: Annotated[
        Path | None, Option(metavar="F", help="The runs of this spread, from `train --seeds`.")
    ] = None,
    metric: Annotated[
        list[str] | None, Option(metavar="M", help="A metric, or slice:<field>=<value>.")
    ] = None,
    min_n: Annotated[int, Option(min=1, help="Refuse a floor on fewer rows.")] = 30,
    min_groups: Annotated[int, Option(min=1, help="Refuse a floor on fewer groups.")] = 3,
    cluster_by: Annotated[str | None, Option(metavar="F", help="The field whose rows count as one.")] = None,
    write: Write = False,
    allow_lower: Annotated[bool, Option("--allow-lower", help="Let --write loosen a gate.")] = False,
) -> Result:
    """Print the floors that runs' evidence supports, and with --write set them."""
    from maatml.render.derivations import derivation_view

    derivation = steps.derive_gates(
        folder,
        [*(run or ()), *(more_runs or ())],
        seed_study=seed_study,
        metrics=metric or (),
        min_n=min_n,
        min_groups=min_groups,
        cluster_by=cluster_by,
        write=write,
        allow_lower=allow_lower,
    )
    is_done = derivation.written if write else derivation.floors
    return Result(derivation, derivation_view(derivation), "pass" if is_done else "investigate")
