import json

import pytest

from maatml.cli import main
from maatml.digests import digest_file, digest_files

MODEL = """\
name: cameras
architecture: classifier
dataset:
  seed_samples: seed.jsonl
  group_by: camera
  isolation:
    fields: [clip, camera, site]
    policy: {val: camera, benchmark: camera}
  pins:
    val: ["camera:G1"]
    benchmark: ["camera:G2", "camera:G3"]
"""


@pytest.fixture
def maatml(folder, capsys):
    folder.write("seed.jsonl", folder.rows())
    folder.write("model.yml", MODEL)

    def run(command, *arguments):
        code = main([command, str(folder.path), *arguments])
        return code, "".join(capsys.readouterr())

    return run


def test_prepare_shows_the_populations_and_audit_agrees(folder, maatml):
    code, text = maatml("prepare")
    assert code == 0
    assert "102" in text
    assert "17 by camera" in text
    before = digest_files(folder.path)
    code, text = maatml("audit", "--json")
    assert (code, json.loads(text)["ok"]) == (0, True)
    assert digest_files(folder.path) == before


@pytest.mark.parametrize(
    ("old", "new", "line", "fix"),
    [
        ("group_by: camera", "group_by: camra", 5, "Did you mean 'camera'?"),
        ("camera:G1", "camera:G111", 10, "Did you mean 'camera:G11'?"),
        ("polic", "polc", 8, "Did you mean 'policy'?"),
        ("isolation", "isolaton", 6, "Did you mean 'isolation'?"),
    ],
)
def test_a_refusal_points_at_the_line_of_model_yml(folder, maatml, old, new, line, fix):
    folder.write("model.yml", MODEL.replace(old, new))
    code, text = maatml("prepare")
    assert code == 2
    assert f"model.yml:{line}:" in text
    assert fix in text
    assert not (folder.path / "output" / "prepared").exists()


def test_audit_before_prepare_checks_that_the_sources_are_there(folder, maatml):
    assert maatml("audit")[0] == 0
    (folder.path / "seed.jsonl").unlink()
    code, text = maatml("audit")
    assert code == 1
    assert "there is no file seed.jsonl" in text


@pytest.mark.parametrize(
    "file", ["seed.jsonl", "output/prepared/test.jsonl", "output/prepared/corpus.lock.json"]
)
def test_audit_finds_a_file_cut_short(folder, maatml, file):
    maatml("prepare")
    folder.write(file, (folder.path / file).read_bytes()[:-30])
    assert maatml("audit")[0] == 1


def test_audit_finds_a_moved_row_though_the_lock_was_edited_to_match(folder, maatml):
    maatml("prepare")
    prepared = folder.path / "output" / "prepared"
    lock = json.loads((prepared / "corpus.lock.json").read_text())
    moved, *rest = (prepared / "test.jsonl").read_text().splitlines(keepends=True)
    for name, text in (("test", "".join(rest)), ("train", (prepared / "train.jsonl").read_text() + moved)):
        path = folder.write(f"output/prepared/{name}.jsonl", text)
        lock["populations"][name] |= {"sha256": digest_file(path), "rows": text.count("\n")}
    (prepared / "corpus.lock.json").write_text(json.dumps(lock))
    code, text = maatml("audit")
    assert code == 1
    assert "test and train share camera:G2" in text
    assert "the rows of test are not those that the lock names" in text


def test_audit_without_a_folder_checks_the_environment(capsys):
    assert main(["audit"]) == 0
    assert "Python" in capsys.readouterr().out
