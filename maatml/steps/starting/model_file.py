"""The commented model.yml that `init` writes for a user's table."""

import json
import re

from maatml.steps.starting.survey import Survey

_NOT_TEXT_IN_YAML = ("null", "true", "false", "yes", "no", "on", "off")


def model_file(name: str, source: str, found: Survey, seed: int | None) -> str:
    lines = [
        "# `maatml plan` shows every setting and its default.",
        f"name: {_quoted(name)}",
        "version: 0.1.0",
        f"architecture: {'classifier' if found.classes else 'regressor'}",
        "",
        "dataset:",
        *(f"  {line}" for line in _dataset(source, found, seed)),
        "",
        "evaluation:",
        "  # Each slice is measured on its own, so that a pooled score cannot hide it.",
        "  slices: []",
        "  # After a first `maatml run`, `maatml gates derive --write` fills these in from the evidence.",
        "  gates:",
    ]
    return "\n".join(lines) + "\n"


def _dataset(source: str, found: Survey, seed: int | None) -> list[str]:
    lines = [f"seed_samples: {_quoted(source)}", f"target_field: {_quoted(found.target)}"]
    if found.classes and len(found.classes) == 2:
        lines.append(
            f"positive_label: {_quoted(_positive(found))}  # precision and recall are about this class"
        )
    if found.id_field:
        lines.append(f"id_field: {_quoted(found.id_field)}")
    lines.append(
        f"request_field: {_quoted(found.text)}  # the text that the model reads"
        if found.text
        else "request_field: null  # there is no text"
    )
    if found.features:
        lines.append("features:")
    remarks = {name: f"  # {why}" for name, why in found.suspects.items()}
    lines += [f"  - {_quoted(name)}{remarks.get(name, '')}" for name in found.features]
    lines += [f"# {_quoted(name)} is left out, as {why}." for name, why in found.left_out.items()]
    if found.group:
        lines.append(
            f"group_by: {_quoted(found.group)}  # rows that share it stay on one side of every split"
        )
    else:
        lines.append(
            "# group_by: COLUMN  # name one if rows come in related batches, or the test score will flatter"
        )
    lines.append("split_ratios: [0.7, 0.1, 0.2]  # train, val, test")
    return lines + [f"seed: {seed}  # the first deal that leaves no population empty"] * (seed is not None)


def _positive(found: Survey) -> str:
    """The label that says yes, or else the rarer one."""
    assert found.classes is not None
    rarer, commoner = (label for label, _ in reversed(found.classes.most_common()))
    return commoner if commoner.casefold() in ("1", "1.0", "true", "yes", "y", "positive", "pos") else rarer


def _quoted(text: str) -> str:
    is_plain = re.fullmatch(r"[A-Za-z_][\w./-]*", text) and text.casefold() not in _NOT_TEXT_IN_YAML
    return text if is_plain else json.dumps(text, ensure_ascii=not text.isprintable())
