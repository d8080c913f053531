import errno
import gzip
import hashlib
import io
import json
import os
import shutil
import tarfile
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from maatml.errors import Refusal
from maatml.records import archives
from maatml.records.archives import Index, entries, open_archive, write_archive
from maatml.records.ledger import Ledger
from maatml.records.output import Output
from maatml.records.signatures import create_key
from maatml.records.verdicts import recorded_releases, recorded_verdicts
from maatml.steps.bundles.adoption import adopt
from tests.studies.folders import eventful_folder, recorded, tree
from tests.support import echo_folder, edit, maatml

SELECTS = (
    "training: {max_steps: 3, save_steps: 1, select_by: accuracy, columns_by_step: [poor, good, poor, poor]}"
)


def pack(folder, *options):
    return maatml("runs", folder, "--pack", "latest", *options, "--json").json["bundle"]


def members(bundle):
    with tarfile.open(bundle) as tar:
        return {member.name: tar.extractfile(member).read() for member in tar}


def repacked(path, files):
    """A value that is text makes a link to it."""
    with tarfile.open(path, "w:gz") as tar:
        for name, content in files.items():
            header = tarfile.TarInfo(name)
            if isinstance(content, str):
                header.type, header.linkname, content = tarfile.SYMTYPE, content, b""
            header.size = len(content)
            tar.addfile(header, io.BytesIO(content))
    return path


def with_manifest(files, change):
    change(manifest := json.loads(files["manifest.json"]))
    return files | {"manifest.json": json.dumps(manifest).encode()}


def listing(files, name, content=b"{}"):
    entry = {"sha256": hashlib.sha256(content).hexdigest(), "size": len(content)}
    return with_manifest(files, lambda it: it["files"].update({name: entry})) | {name: content}


def named(files, ending):
    return next(name for name in files if name.endswith(ending))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A folder whose run passed its gates on a checkpoint that is not the last."""
    folder = echo_folder(tmp_path_factory.mktemp("trained"), rest=SELECTS)
    assert maatml("train", folder, "--seed", 3, "--json").json["weights"] == "checkpoint-2/model"
    maatml("evaluate", folder, "--gate")
    return folder


@pytest.fixture(scope="module")
def bundle(trained):
    return Output(trained).root / pack(trained)


@pytest.fixture
def there(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "there")


@pytest.fixture
def here(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "here", ignore=shutil.ignore_patterns("output"))


def test_an_adopted_run_ships_spends_and_exports_without_its_first_folder(there, here, tmp_path):
    sent = shutil.move(pack(there), tmp_path)
    run = recorded(there)[0]
    shutil.rmtree(there)
    assert {
        name.split("/", 2)[2] for name in members(sent) if "/checkpoint-" in name and "runs/" in name
    } == {
        "checkpoint-2/model/column.json",
        "checkpoint-2/model/model.safetensors",
    }
    maatml("runs", here, "--adopt", sent)
    assert maatml("ship-check", here, run.run_id, "--json").json["ship"]
    maatml("evaluate", here, "--blind")
    export = maatml("export", here, "--json").json
    assert export["manifest"]["weights_hash"] == run.weights_hash
    maatml("verify", export["path"])
    assert [look.kind for look in Ledger(Output(here)).looks()] == ["look", "blind"]


def test_checkpoints_travel_on_request_and_survive_a_bundle_without_them(bundle, there):
    assert named(members(pack(there, "--with-checkpoints")), "checkpoint-2/resume.safetensors")
    before = tree(there / "output" / "runs")
    assert "is here already" in maatml("runs", there, "--adopt", bundle, code=2).err
    maatml("runs", there, "--adopt", bundle, "--force")
    assert tree(there / "output" / "runs") == before


def test_floors_are_no_part_of_the_recipe_and_keep_their_provenance(bundle, there, here):
    maatml("gates", "derive", there, "--write")
    maatml("runs", there, "--adopt", bundle, "--force")
    (here / "model.yml").write_text((there / "model.yml").read_text().replace("#", "# see"))
    edit(here, "evaluation:", "evaluation:\n  score_threshold: 0.5")
    maatml("runs", here, "--adopt", pack(there))
    assert (here / "output/floors.jsonl").read_bytes() == (there / "output/floors.jsonl").read_bytes()


def test_a_blind_is_still_a_repeat_after_an_older_bundle_is_forced(bundle, here):
    maatml("runs", here, "--adopt", bundle)
    maatml("evaluate", here, "--blind")
    assert maatml("runs", here, "--adopt", bundle, "--force", "--json").json["spends"] == 1
    assert "already had their look" in maatml("evaluate", here, "--blind", code=2).err
    maatml("ship-check", here, "latest")


def test_spends_from_two_machines_merge_and_each_keeps_its_own_report(bundle, there, here):
    maatml("runs", here, "--adopt", bundle)
    for folder in (here, there):
        maatml("evaluate", folder, "--blind")
    reports = [(folder / recorded(folder)[0].spends[0].report).read_bytes() for folder in (here, there)]
    for _ in range(2):
        maatml("runs", here, "--adopt", pack(there), "--force")
        assert [(here / spend.report).read_bytes() for spend in recorded(here)[0].spends] == reports
    assert len(list(here.glob("output/eval/*.blind.0*.json"))) == 2


def test_a_spend_travels_with_the_same_weights_under_another_id(there, here):
    maatml("evaluate", there, "--blind")
    maatml("train", there, "--seed", 3)
    maatml("evaluate", there, "--gate")
    maatml("runs", here, "--adopt", pack(there))
    assert "already had their look" in maatml("evaluate", here, "--blind", code=2).err
    maatml("ship-check", here, "latest")


def test_another_recipe_needs_force_and_another_model_is_never_adopted(bundle, here):
    edit(here, "max_steps: 3", "max_steps: 4")
    assert (
        "another recipe than this folder, in training.max_steps"
        in maatml("runs", here, "--adopt", bundle, code=2).err
    )
    edit(here, "name: echo", "name: other")
    assert "another model" in maatml("runs", here, "--adopt", bundle, "--force", code=2).err
    edit(here, "name: other", "name: echo")
    maatml("runs", here, "--adopt", bundle, "--force")


def test_a_baseline_is_held_to_the_threshold_at_which_it_last_shipped_anywhere(there, here, tmp_path):
    def ship_at(folder, threshold):
        plan = (folder / "model.yml").read_text()
        edit(folder, "evaluation:", f"evaluation:\n  score_threshold: {threshold}")
        maatml("evaluate", folder, "--gate")
        maatml("ship-check", folder, "latest")
        (folder / "model.yml").write_text(plan)

    def thresholds():
        return [it.threshold for it in recorded_releases(Output(here)).read()]

    ship_at(there, 0.45)
    maatml("runs", here, "--adopt", pack(there))
    ship_at(there, 0.48)
    ship_at(here, 0.52)
    for _ in range(2):
        maatml("runs", here, "--adopt", pack(there), "--force")
        assert thresholds() == [0.45, 0.48, 0.52]
    verdicts = recorded_verdicts(Output(here)).read()
    assert verdicts[:2] == recorded_verdicts(Output(there)).read()
    assert len(verdicts) == 3

    files = with_manifest(members(pack(there)), lambda it: it["releases"][0].update(run_id="other"))
    maatml("runs", here, "--adopt", repacked(tmp_path / "sent", files), "--force")
    assert thresholds() == [0.45, 0.48, 0.52], "a bundle says nothing of another run"


def test_a_search_for_an_operating_point_travels(there, here):
    edit(there, "evaluation:", "evaluation:\n  operating_point: {objective: accuracy}")
    maatml("operating-point", "derive", there, "--run", "latest")
    for _ in range(2):
        maatml("runs", here, "--adopt", pack(there), "--force")
    ours, theirs = (list(tree(it / "output" / "operating-points").values()) for it in (here, there))
    assert ours == theirs != []


def test_a_trainer_option_of_the_other_machine_is_no_part_of_the_recipe(there, here):
    (there / "conf" / "trainer").mkdir(parents=True)
    (there / "conf" / "trainer" / "cluster.yaml").write_text("devices: 1\n")
    maatml("train", there, "trainer=cluster")
    maatml("runs", here, "--adopt", pack(there))
    maatml("evaluate", here, "--gate")
    maatml("export", here)


def test_weights_that_finished_here_under_the_same_id_are_never_destroyed(tmp_path):
    event = "task = answering(task, (FOLDER / 'column').read_text())"
    here = eventful_folder(tmp_path / "here", event)
    maatml("train", here, "--seeds", 1, code=2)
    there = shutil.copytree(here, tmp_path / "there")
    for folder, column in ((here, "good"), (there, "fair")):
        (folder / "column").write_text(column)
        maatml("train", folder, "--seeds", 1)
    before = tree(here / "output" / "runs")
    assert "with other weights" in maatml("runs", here, "--adopt", pack(there), "--force", code=2).err
    assert tree(here / "output" / "runs") == before
    shutil.move(Output(here).run(recorded(here)[0].run_id), tmp_path)
    maatml("runs", here, "--adopt", pack(there), "--force")
    assert recorded(here)[0].weights_hash == recorded(there)[0].weights_hash


def test_the_runs_may_lie_on_another_disk(bundle, here, monkeypatch):
    def rename(source, target, rename=os.rename):
        if ".adopting-" in str(source):
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        rename(source, target)

    monkeypatch.setattr(os, "rename", rename)
    maatml("runs", here, "--adopt", bundle)
    maatml("ship-check", here, "latest")


def test_no_bundle_is_written_that_could_not_be_adopted(there, monkeypatch):
    shutil.rmtree(there / "output" / "bundles", ignore_errors=True)
    monkeypatch.setattr(archives, "MAX_INDEX_BYTES", 100)
    assert "manifest holds at most" in maatml("runs", there, "--pack", "latest", code=2).err
    assert not list(there.glob("output/bundles/*"))


def test_a_bundle_cannot_name_code_to_load(bundle, here, tmp_path):
    (here / "other.py").write_text(f"open({str(tmp_path / 'loaded')!r}, 'w').close()")
    files = with_manifest(members(bundle), lambda it: it["run"]["overrides"].append("plugins=[other.py]"))
    maatml("runs", here, "--adopt", repacked(tmp_path / "sent", files))
    assert not (tmp_path / "loaded").exists()


DAMAGE = {
    "which its manifest lists": lambda it: {k: v for k, v in it.items() if k != named(it, "seen.npz")},
    "an extra file": lambda it: it | {"eval/notes.txt": b""},
    "../outside is an extra file": lambda it: it | {"../outside": b""},
    "../../outside.[key]: Value error, this path could lead outside": lambda it: listing(it, "../../outside"),
    "/outside.[key]": lambda it: listing(it, "/outside"),
    "is a link": lambda it: it | {named(it, "metrics.csv"): "../../../model.yml"},
    "does not match its hash": lambda it: it | {named(it, "2/model/column.json"): b'"fair"'},
    "its weights are missing": lambda it: listing(it, named(it, "2/model/column.json"), b'"fair"'),
    "or were changed": lambda it: with_manifest(it, lambda m: m["run"].update(weights="../../..")),
    "runs.jsonl is no part of run": lambda it: listing(it, "runs.jsonl"),
    "eval/other.json is no part": lambda it: listing(it, "eval/other.json"),
    "population": lambda it: with_manifest(it, lambda m: m["looks"][0].update(population="../runs")),
    "at most 1,024 GiB": lambda it: with_manifest(
        it, lambda m: m["files"].update(a={"sha256": "", "size": 2**41})
    ),
    "does not start with manifest.json": lambda it: dict(reversed(it.items())),
}


@pytest.mark.parametrize("message", DAMAGE)
def test_a_faulty_bundle_is_refused_with_nothing_left_behind(bundle, here, tmp_path, message):
    sent = repacked(tmp_path / "sent", DAMAGE[message](members(bundle)))
    before = tree(tmp_path)
    assert message in maatml("runs", here, "--adopt", sent, "--force", code=2).err
    assert tree(tmp_path) == before


@pytest.mark.parametrize("kept", [0, 5, 700, -3000, -9, -1])
def test_a_truncated_bundle_is_refused_with_nothing_left_behind(bundle, there, tmp_path, kept):
    (tmp_path / "sent").write_bytes(bundle.read_bytes()[:kept])
    before = tree(tmp_path)
    assert "cut short" in maatml("runs", there, "--adopt", tmp_path / "sent", "--force", code=2).err
    assert tree(tmp_path) == before


def test_a_header_that_claims_gigabytes_is_not_read(here, tmp_path):
    header = tarfile.TarInfo("manifest.json")
    header.type, header.size = tarfile.XHDTYPE, 2**32
    (tmp_path / "sent").write_bytes(gzip.compress(header.tobuf()))
    with pytest.raises(Refusal, match="not a bundle"):
        adopt(here, tmp_path / "sent")


def test_edited_weights_are_not_packed(there):
    edit(next(there.glob("output/runs/*/checkpoint-2/model/column.json")), "good", "fair")
    assert "were changed" in maatml("runs", there, "--pack", "latest", code=2).err


def test_a_signed_bundle_is_checked_against_a_trust_store(bundle, there, here, tmp_path):
    key = {"signer_id": "Data Governance", "public_key": create_key(tmp_path / "key")}
    store = tmp_path / "trust.json"

    def adopting(sent, code, **keys):
        store.write_text(json.dumps({"schema_version": "receipt-trust-store/v1", "keys": keys}))
        return maatml(
            "runs", here, "--adopt", sent, "--trust-store", store, "--require-trusted-signer", code=code
        )

    signed = pack(there, "--key", tmp_path / "key")
    forged = repacked(tmp_path / "sent", with_manifest(members(signed), lambda it: it.update(looks=[])))
    assert "not signed" in adopting(bundle, 2, ours=key).err
    assert "no trust store vouches" in adopting(signed, 2).err
    assert "is revoked" in adopting(signed, 2, ours=key | {"revoked": True}).err
    assert "does not match" in maatml("runs", here, "--adopt", forged, code=2).err
    assert "Data Governance" in adopting(signed, 0, ours=key).out


def round_trip(root, sources):
    write_archive(root / "archive", Index(schema_version="test", files=entries(sources)), sources)
    (root / "out").mkdir()
    with open_archive(root / "archive") as archive:
        archive.extract(Index.model_validate_json(archive.listed), root / "out")
    return root / "out"


@given(
    st.dictionaries(st.text("aé .-", min_size=1, max_size=110).map("d/x{}".format), st.binary(), max_size=4)
)
def test_an_archive_gives_back_what_went_in(tmp_path_factory, files):
    out = round_trip(tmp_path_factory.mktemp("archive"), files)
    assert {path.relative_to(out).as_posix(): path.read_bytes() for path in out.glob("d/*")} == files


def test_large_weights_are_streamed(tmp_path):
    with (weights := tmp_path / "weights").open("wb") as stream:
        stream.truncate(48 * 2**20)
    tracemalloc.start()
    out = round_trip(tmp_path, {"model.safetensors": weights})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (out / "model.safetensors").stat().st_size == 48 * 2**20
    assert peak < 8 * 2**20
