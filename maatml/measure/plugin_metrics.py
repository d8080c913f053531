"""Adding a plugin's metrics to Outcomes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from maatml.measure.outcomes import Array, Outcomes, scope_of
from maatml.measure.plugin_statements import Statement, statement, statement_on
from maatml.measure.plugin_tallies import tallies_of
from maatml.registry import MetricsPlugin, Scored


def with_plugin(outcomes: Outcomes, plugin: MetricsPlugin, rows: Sequence[Scored], bounded: bool) -> Outcomes:
    """The outcomes with the plugin's metrics: as tallies where counts add up over rows, else as stated."""
    whole = statement(plugin, rows)
    by_row = bounded or outcomes.weights is not None
    tallies = tallies_of(outcomes, plugin, rows, whole.counts) if by_row else {}
    opaque = tuple(metric for metric in plugin.metrics if metric.name not in tallies)
    stated = {scope: dict(values) for scope, values in outcomes.stated.items()}
    counts = {scope: dict(values) for scope, values in outcomes.stated_counts.items()}
    counted = [metric.name for metric in opaque if metric.kind != "other"]
    for scope, said in _scopes(outcomes, plugin, rows, whole) if opaque else ():
        # A plugin knows nothing of weights, so what it states of weighted rows would be biased.
        values = said.values if outcomes.weights is None else {}
        stated.setdefault(scope, {}).update({metric.name: values.get(metric.name) for metric in opaque})
        counts.setdefault(scope, {}).update(
            {name: said.counts[name] for name in counted if name in said.counts}
        )
    return replace(
        outcomes,
        tallies=(*outcomes.tallies, *tallies.values()),
        opaque=(*outcomes.opaque, *opaque),
        stated=stated,
        stated_counts=counts,
        pathologies={**outcomes.pathologies, **whole.pathologies},
    )


def values_on(
    plugins: Sequence[MetricsPlugin], rows: Sequence[Scored], part: Array
) -> dict[str, float | None]:
    """The metrics of the plugins that can take this part, whose rows may repeat."""
    statements = filter(None, (statement_on(plugin, rows, part.tolist()) for plugin in plugins))
    return {name: value for said in statements for name, value in said.values.items()}


def _scopes(
    outcomes: Outcomes, plugin: MetricsPlugin, rows: Sequence[Scored], whole: Statement
) -> Iterator[tuple[str, Statement]]:
    yield scope_of(None), whole
    for field in outcomes.slices:
        for value, part in outcomes.slice_rows(field).items():
            if len(part):
                said = statement_on(plugin, rows, part.tolist())
                yield scope_of((field, value)), said or Statement({}, {}, {})
