"""The commands that turn agent traces into an evaluation cohort."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from maatml import steps
from maatml.cli.answers import Result
from maatml.cli.options import BUILD, Set, typed
from maatml.cli.shell import command, subcommands

group = subcommands("cohort", "Select, score and review runs from agent traces.", BUILD)

Traces = Annotated[
    list[Path], Argument(metavar="TRACES...", help="Trace files or folders, or a YAML file of settings.")
]
CohortFile = Annotated[Path, Argument(metavar="COHORT", help="The file that `cohort create` wrote.")]
AllowPayload = Annotated[bool, Option("--allow-payload", help="Read tools' replies to tell which failed.")]
SkipMalformed = Annotated[bool, Option("--skip-malformed", help="Count broken traces as excluded.")]
ReadTools = Annotated[
    str | None, Option(metavar="A,B", help="Tools that change nothing, despite their names.")
]
WriteTools = Annotated[str | None, Option(metavar="A,B", help="Tools that write, despite their names.")]
Moved = Annotated[
    list[Path] | None, Option("--traces", metavar="F", help="Where the traces are now. May be repeated.")
]
_RESULTS = "A table of scores, traces that hold rewards, or a scored cohort."
Results = Annotated[Path | None, Option(metavar="F", help=_RESULTS)]


@command("catalog", group=group)
def catalog(
    traces: Traces,
    out: Annotated[Path | None, Option(metavar="F", help="Write each run's metadata as JSON Lines.")] = None,
    read_tools: ReadTools = None,
    write_tools: WriteTools = None,
    allow_payload: AllowPayload = False,
    skip_malformed: SkipMalformed = False,
) -> Result:
    """Count the runs in traces by what they did. No prompt or completion is kept."""
    from maatml.render.cohorts import catalog_view

    summary = steps.catalog_traces(
        traces,
        out=out,
        read_tools=read_tools,
        write_tools=write_tools,
        allow_payload=allow_payload,
        skip_malformed=skip_malformed,
    )
    return Result(summary, catalog_view(summary))


@command("create", group=group, judges=True)
def create(
    traces: Traces,
    out: Annotated[Path | None, Option(metavar="COHORT", help="The JSON file to write.")] = None,
    axes: Annotated[
        str | None,
        Option(metavar="A,B", help="Of outcome, mode, tool, recovery, turns, confidence, tag. Default: all."),
    ] = None,
    target: Annotated[int | None, Option(help="The fewest runs from each stratum. Default: 10.")] = None,
    rare_threshold: Annotated[int | None, Option(help="Up to this many runs is rare. Default: 3.")] = None,
    tags: Annotated[Path | None, Option(metavar="F", help="Maps ids to lists of tags.")] = None,
    high_consequence_tags: Annotated[
        str | None, Option(metavar="T,U", help="Select every run so tagged.")
    ] = None,
    high_consequence: Annotated[
        str | None, Option(metavar="AXIS=VALUE,...", help="Likewise, for any stratum.")
    ] = None,
    declare: Annotated[
        str | None, Option(metavar="AXIS=VALUE,...", help="Strata that must be filled.")
    ] = None,
    seed: Annotated[int | None, Option(help="Orders the draw and deals the splits. Default: 0.")] = None,
    tolerance: Annotated[
        float | None, Option(help="How far a stable metric may be off. Default: 0.1.")
    ] = None,
    scores: Results = None,
    expand_from: Annotated[
        Path | None, Option(metavar="COHORT", help="Keep its runs and settings, and add more.")
    ] = None,
    read_tools: ReadTools = None,
    write_tools: WriteTools = None,
    allow_payload: AllowPayload = False,
    skip_malformed: SkipMalformed = False,
    given: Set = None,
) -> Result:
    """Select and freeze a weighted cohort. Exits 0 if it is ready, and 2 if more must be collected."""
    from maatml.judge.findings import judge_readiness
    from maatml.render.cohorts import created_view

    created = steps.create_cohort(
        traces,
        given or (),
        out=out,
        axes=axes,
        target=target,
        rare_threshold=rare_threshold,
        tags=tags,
        high_consequence_tags=high_consequence_tags,
        high_consequence=high_consequence,
        declare=declare,
        seed=seed,
        tolerance=tolerance,
        scores=scores,
        expand_from=expand_from,
        read_tools=read_tools,
        write_tools=write_tools,
        allow_payload=allow_payload,
        skip_malformed=skip_malformed,
    )
    readiness = judge_readiness(created.cohort.needs)
    return Result(created.cohort, created_view(created, typed), readiness.status, {"cohort": readiness})


@command("score", group=group, judges=True)
def score(
    cohort: CohortFile,
    scores: Annotated[Path, Argument(metavar="SCORES", help=_RESULTS)],
    out: Annotated[Path | None, Option(metavar="REPORT", help="For `gate` and `compare`.")] = None,
) -> Result:
    """Measure a model on a frozen cohort. Exits 2 if, by these scores, the cohort is not ready."""
    from maatml.judge.policies import cohort_rule
    from maatml.judge.rules import judge
    from maatml.render.receipts import receipt_view

    report = steps.score_cohort(cohort, scores, out)
    readiness = judge([cohort_rule(report)])
    return Result(report, receipt_view(report), readiness.status, {"cohort": readiness})


@command("tag", group=group)
def tag(
    cohort: CohortFile,
    execution: Annotated[str, Argument(metavar="ID", help="The run's id.")],
    tags: Annotated[list[str], Argument(metavar="TAG...", help="Your own labels.")],
    remove: Annotated[bool, Option("--remove", help="Take the tags off.")] = False,
) -> Result:
    """Tag a run. Packets show the tags at once, and the next expansion selects by them."""
    from maatml.render.cohorts import tagged_view

    tagged = steps.tag_execution(cohort, execution, tags, remove)
    return Result(tagged, tagged_view(tagged))


@command("review", group=group)
def review(
    cohort: CohortFile,
    out: Annotated[Path | None, Option(metavar="F", help="The page. Its Markdown goes beside it.")] = None,
    baseline: Results = None,
    candidate: Results = None,
    traces: Moved = None,
) -> Result:
    """Write a local page of coverage, results and links to traces, with no prompt or completion."""
    from maatml.render.cohorts import reviewed_view

    done = steps.review_cohort(cohort, out, baseline=baseline, candidate=candidate, traces=traces or ())
    return Result(done, reviewed_view(done))


@command("export", group=group)
def export(
    cohort: CohortFile,
    out: Annotated[Path, Option(metavar="F", help="The JSON Lines file to write.")],
    split: Annotated[str, Option(help="holdout, dev, train or all.")] = "holdout",
    allow_payload: Annotated[
        bool, Option("--allow-payload", help="Agree to write prompts and replies.")
    ] = False,
    traces: Moved = None,
) -> Result:
    """Write the held-out runs and their weights, for a model's `benchmark_samples`."""
    from maatml.render.cohorts import exported_view

    done = steps.export_cohort(cohort, out, split=split, allow_payload=allow_payload, traces=traces or ())
    return Result(done, exported_view(done))
