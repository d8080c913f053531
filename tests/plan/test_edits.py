import pytest

from maatml.errors import Refusal
from maatml.plan.compiler import compile_plan
from maatml.plan.edits import Edit, drafted

BASE = "name: a\nversion: 1.10\narchitecture: classifier\ndataset: {seed_samples: b, positive_label: yes}\n"
NOTE = "9/10 = 0.900, w95 0.596, from 20270101-000000-abcdef"
FLOOR = Edit(("evaluation", "gates", "accuracy", "min"), 0.59, NOTE)


def rewritten(folder, text, *edits):
    (folder / "model.yml").write_bytes(text.encode())
    return drafted(compile_plan(folder), edits)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("evaluation:\n  gates:\n    accuracy: 0.5", "evaluation:\n  gates:\n    accuracy: 0.59  # NOTE"),
        (
            "evaluation:\n  gates:\n    accuracy:   '0.5' # ours\n# end\n",
            "evaluation:\n  gates:\n    accuracy:   0.59 # ours  # NOTE\n# end\n",
        ),
        (
            "evaluation:\n  gates:\n    accuracy: 0.5  # 1/2 = 0.5, w95 0.1\n",
            "evaluation:\n  gates:\n    accuracy: 0.59  # NOTE\n",
        ),
        (
            "evaluation:\n  gates:\n    accuracy: {tier: advisory, min: .5}\n",
            "evaluation:\n  gates:\n    accuracy: {tier: advisory, min: 0.59}  # NOTE\n",
        ),
        (
            "evaluation:\n  gates:\n    accuracy:\n      max: 1\n",
            "evaluation:\n  gates:\n    accuracy:\n      max: 1\n      min: 0.59  # NOTE\n",
        ),
        (
            "evaluation:\n  gates: {f1: 0.1, accuracy: 0.5}\n",
            "evaluation:\n  gates: {f1: 0.1, accuracy: 0.59}  # accuracy: NOTE\n",
        ),
        (
            "evaluation: {gates: {f1: 0.1,}}",
            "evaluation: {gates: {f1: 0.1, accuracy: 0.59,}}  # accuracy: NOTE",
        ),
        ("evaluation:\n  gates: {}\n", "evaluation:\n  gates: {accuracy: 0.59}  # accuracy: NOTE\n"),
        (
            "evaluation:\n  gates:  # soon\n\ntask: t\n",
            "evaluation:\n  gates:  # soon\n    accuracy: 0.59  # NOTE\n\ntask: t\n",
        ),
        ("evaluation:\n  gates: ~\n", "evaluation:\n  gates:\n    accuracy: 0.59  # NOTE\n"),
        (
            "evaluation:\n    slices:\n    - a\n\n# é\ntask: t",
            "evaluation:\n    slices:\n    - a\n    gates:\n      accuracy: 0.59  # NOTE\n\n# é\ntask: t",
        ),
        (
            "description: |\n  text\n",
            "description: |\n  text\nevaluation:\n  gates:\n    accuracy: 0.59  # NOTE\n",
        ),
        (
            "evaluation:\n  gates:\n    f1: &x 0.5\n    accuracy: *x\n",
            "evaluation:\n  gates:\n    f1: &x 0.5\n    accuracy: 0.59  # NOTE\n",
        ),
    ],
)
def test_only_the_value_and_its_note_change(tmp_path, before, after, newline):
    def saved(text):
        return "\ufeff" * (newline != "\n") + (BASE + text).replace("\n", newline)

    expected = saved(after.replace("NOTE", NOTE))
    assert rewritten(tmp_path, saved(before), FLOOR) == {tmp_path / "model.yml": expected}
    assert rewritten(tmp_path, expected, FLOOR) == {}


def test_a_new_ceiling_and_a_new_slice_gate(tmp_path):
    edits = [
        Edit(("evaluation", "gates", "brier", "max"), 1e-05),
        Edit(("evaluation", "gates", "slice:a=b: #1", "min"), 0.5),
    ]
    (text,) = rewritten(tmp_path, BASE + "evaluation:\n  slices: a\n", *edits).values()
    assert text.endswith('  gates:\n    brier: {max: 0.00001}\n    "slice:a=b: #1": 0.5\n')


@pytest.mark.parametrize(
    ("order", "file"), [("[bar: high]", "model.yml"), ("[_self_, bar: high]", "conf/bar/high.yaml")]
)
def test_a_gate_from_a_group_gets_the_new_value_and_keeps_its_tier(tmp_path, order, file):
    (tmp_path / "conf/bar").mkdir(parents=True)
    (tmp_path / "conf/bar/high.yaml").write_text(
        "# @package evaluation.gates\naccuracy: {min: 0.5, tier: advisory}\n"
    )
    drafts = rewritten(tmp_path, f"defaults: {order}\n{BASE}", FLOOR)
    assert list(drafts) == [tmp_path / file]
    gate = compile_plan(tmp_path, drafts=drafts).plan.evaluation.gates["accuracy"]
    assert (gate.min, gate.tier) == (0.59, "advisory")


def test_an_anchored_value_is_refused_rather_than_moving_another_gate(tmp_path):
    with pytest.raises(Refusal, match="by hand"):
        rewritten(tmp_path, BASE + "evaluation:\n  gates:\n    accuracy: &x 0.5\n    f1: *x\n", FLOOR)
