"""Run the named cases, or all of them, and print a Markdown table."""

import argparse
import importlib
import os
import pkgutil
import platform
from pathlib import Path

from benchmarks import cases
from benchmarks.bench import ROOT, Bench, Comparison, Cost

_HEADER = ("work", "against", "our time", "its time", "faster by", "our memory", "its memory", "memory ratio")


def main() -> None:
    known = [module.name for module in pkgutil.iter_modules(cases.__path__)]
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(known))
    parser.add_argument("--work", type=Path, default=ROOT / ".bench", help="where inputs and logs are kept")
    parser.add_argument("--peer", type=Path, help="the peer's virtual environment, made if it is not there")
    parser.add_argument("--repeat", type=int, default=3, help="runs of each command; the median is shown")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the size of generated inputs")
    options = parser.parse_args()
    if unknown := set(options.cases).difference(known):
        parser.error(f"no such case: {', '.join(sorted(unknown))}. Choose from: {', '.join(known)}")

    work = options.work.resolve()
    peer = (options.peer or work / "peer").resolve()
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n")
    print(f"| {' | '.join(_HEADER)} |\n|---|---|{'--:|' * (len(_HEADER) - 2)}")
    for name in options.cases or known:
        bench = Bench(work / name, peer, options.repeat, options.scale)
        bench.folder.mkdir(parents=True, exist_ok=True)
        for comparison in importlib.import_module(f"{cases.__name__}.{name}").run(bench):
            print(_row(comparison), flush=True)


def _row(comparison: Comparison) -> str:
    ours, theirs = comparison.ours, comparison.theirs
    if theirs is None:
        return f"| {comparison.work} | | {_seconds(ours)} | | | {_megabytes(ours)} | | |"
    times = [*map(_seconds, (ours, theirs)), f"{theirs.seconds / ours.seconds:.1f}x"]
    memories = [*map(_megabytes, (ours, theirs)), f"{ours.peak_bytes / theirs.peak_bytes:.2f}"]
    return f"| {' | '.join([comparison.work, comparison.against, *times, *memories])} |"


def _seconds(cost: Cost) -> str:
    return f"{cost.seconds:.2f} s"


def _megabytes(cost: Cost) -> str:
    return f"{cost.peak_bytes / 1e6:,.0f} MB"


if __name__ == "__main__":
    main()
