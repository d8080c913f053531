"""`distill`: have a teacher label a pool of prompts, and keep what the validator passes."""

import os
from collections import Counter
from collections.abc import Sequence
from fnmatch import fnmatch
from glob import glob
from pathlib import Path

import msgspec

from maatml.cells import Row
from maatml.data.pool import LABELLED_BY, Pool
from maatml.digests import digest_file
from maatml.errors import Refusal, refuse
from maatml.plan.compiled import Compiled
from maatml.plan.compiler import compile_plan
from maatml.plan.dataset import Dataset
from maatml.plan.distill import Distill
from maatml.records.base import now
from maatml.records.distillation import Distillation, Replies, distillations
from maatml.records.files import locked, write_atomically
from maatml.records.output import Output
from maatml.steps.labelling import Labelling


def distill(
    folder: Path | str,
    *,
    prompts: Path | str | None = None,
    replay: bool = False,
    overrides: Sequence[str] = (),
) -> Distillation:
    """Label the pool into `distill.out`. With `replay`, every reply comes from the cache."""
    compiled = compile_plan(folder, overrides)
    settings, output = compiled.plan.distill or Distill(), Output(compiled.folder)
    needed = ["teacher_model", *["endpoint"] * (not replay), *["prompt_source"] * (not prompts)]
    if unset := [key for key in needed if getattr(settings, key) is None]:
        raise Refusal(*(compiled.problem(("distill", key), f"distill.{key} is not set") for key in unset))
    file, out = Path(prompts or compiled.folder / str(settings.prompt_source)), compiled.folder / settings.out
    if not file.is_file():
        raise refuse("no such file", file=file)
    with locked(output.lock_of("distill")):
        pool, pool_sha256 = Pool.read(file, compiled.plan.dataset), digest_file(file)
        earlier = _earlier_rows(out, compiled.plan.dataset)
        pool.refuse_overlap(compiled.folder, _as_it_stands(compiled, out), compiled.task())
        firsts = {text: place for place, text in reversed(list(enumerate(pool.inputs)))}
        places = sorted(firsts.values())
        labelling = Labelling(compiled, settings)
        with Replies.open(output) as cache:
            replies, cached, failed = labelling.replies(pool, places, cache, replay=replay)
        labels = {place: labelling.labelled(pool.rows[place], reply) for place, reply in replies.items()}
        kept = [label for label in labels.values() if not isinstance(label, str)]
        rows = [row for text, row in earlier if firsts.get(text) not in replies] + kept
        if rows or earlier:
            write_atomically(out, msgspec.json.Encoder().encode_lines(rows))
        record = Distillation(
            finished=now(),
            teacher_model=str(settings.teacher_model),
            endpoint=None if replay else settings.endpoint,
            pool_sha256=pool_sha256,
            prompts=len(places),
            repeats=len(pool.rows) - len(places),
            cached=cached,
            kept=len(kept),
            rejected=Counter(label for label in labels.values() if isinstance(label, str)),
            failed=failed,
            out=settings.out,
            out_rows=len(rows),
            out_sha256=digest_file(out) if rows else None,
        )
        distillations(output).append(record)
    labelling.warn()
    return record


def _earlier_rows(out: Path, dataset: Dataset) -> list[tuple[int, Row]]:
    """What `out` holds, each row with the hash of its input. Only a teacher's rows may be replaced."""
    if not out.exists() or not out.stat().st_size:
        return []
    earlier = Pool.read(out, dataset)
    for line, row in zip(earlier.lines, earlier.rows, strict=True):
        if not row.get(LABELLED_BY):
            fix = "Name a file of its own in distill.out."
            raise refuse("distill did not write this row", file=out, line=line, fix=fix)
    return list(zip(earlier.inputs, earlier.rows, strict=True))


def _as_it_stands(compiled: Compiled, out: Path) -> Dataset:
    """The dataset, which may list `out` before there are any rows in it."""
    dataset = compiled.plan.dataset
    if out.exists() and out.stat().st_size:
        return dataset
    seeds = tuple(name for name in dataset.seed_samples if not _names_only(compiled.folder, name, out))
    return dataset.model_copy(update={"seed_samples": seeds})


def _names_only(folder: Path, name: str, out: Path) -> bool:
    """Whether an entry of seed_samples, a name or a glob, stands for `out` and no other file."""
    found = {(folder / it).resolve() for it in glob(name, root_dir=folder, recursive=True)}  # noqa: PTH207
    is_named = (folder / name).resolve() == out.resolve() or fnmatch(os.path.relpath(out, folder), name)
    return is_named and found <= {out.resolve()}
