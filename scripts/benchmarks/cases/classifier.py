"""The built-in classifier on CLINC150, from the data files to a verdict, beside TF-IDF with a linear SVM."""

import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.bench import Bench, Command, Comparison

_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
_MODEL = """\
name: clinc150
architecture: classifier
dataset:
  seed_samples: {data}/train.jsonl
  val_samples: {data}/val.jsonl
  benchmark_samples: {data}/test.jsonl
  request_field: text
  target_field: intent
  split_ratios: [1, 0, 0]
evaluation:
  slices: [intent]
  gates: {{accuracy: 0.75}}
"""
_SVM = """
import json, sys
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC

def read(name):
    rows = [json.loads(line) for line in open(f"{sys.argv[1]}/{name}.jsonl")]
    return zip(*((row["text"], row["intent"]) for row in rows if name == "train" or row["intent"] != "oos"))

words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
letters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
model = make_pipeline(make_union(words, letters), LinearSVC()).fit(*read("train"))
open("svm.txt", "w").write(str(model.score(*read("test"))))
"""


def run(bench: Bench) -> Iterator[Comparison]:
    if "MAATML_DATA" not in os.environ:
        print("Skipped classifier: MAATML_DATA is not set.", file=sys.stderr)
        return
    data = Path(os.environ["MAATML_DATA"]).resolve() / "clinc150"
    (bench.folder / "model.yml").write_text(_MODEL.format(data=data))
    ours, svm = bench.time(
        bench.ours("run", bench.folder).clearing(bench.folder / "output"),
        Command([sys.executable, "-c", _SVM, data]),
    )
    against = f"TF-IDF and a linear SVM ({float((bench.folder / 'svm.txt').read_text()):.3f})"
    yield Comparison(f"run, CLINC150 (in-scope accuracy {_in_scope(bench.folder):.3f})", ours, svm, against)
    with (bench.folder / "model.yml").open("a") as settings:
        settings.write(f"base_model: {_ENCODER}\n")
    [cost] = bench.time(bench.ours("run", bench.folder).clearing(bench.folder / "output"), repeat=1)
    yield Comparison(f"run, CLINC150 on {_ENCODER} (in-scope accuracy {_in_scope(bench.folder):.3f})", cost)


def _in_scope(folder: Path) -> float:
    slices = json.loads(next(folder.glob("output/export/*/report.json")).read_bytes())["slices"]["intent"]
    counts = [part["counts"]["accuracy"] for name, part in slices.items() if name != "oos"]
    return float(sum(count["k"] for count in counts) / sum(count["n"] for count in counts))
