"""The view of a distillation."""

from maatml.records.distillation import Distillation
from maatml.render.blocks import Table, Text, View, counted


def distillation_view(record: Distillation) -> View:
    counts = {
        "kept": record.kept,
        **{f"rejected: {layer}": count for layer, count in record.rejected.items()},
        **{f"no reply: {cause}": count for cause, count in record.failed.items()},
    }
    yield Table(("outcome", "prompts"), [(outcome, f"{count:,}") for outcome, count in counts.items()])
    yield Text(f"From the cache: {record.cached:,}. Repeats left out: {record.repeats:,}.", "quiet")
    if record.out_rows:
        yield Text(f"{record.out} holds {counted(record.out_rows, 'model-labelled row')}.")
    if record.failed:
        yield Text("Run it again to ask for the replies that are lacking.", "investigate")
    elif not record.kept:
        yield Text("No reply passed.", "investigate")
