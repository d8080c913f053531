"""A verdict as JUnit XML: a test suite for each Decision, and a test case for each rule."""

import re
from collections.abc import Mapping
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from maatml.records.decisions import Decision, Ruling
from maatml.render.blocks import visible

_NOT_XML = re.compile("[\ud800-\udfff\ufffe\uffff]")


def as_junit(command: str, decisions: Mapping[str, Decision]) -> str:
    """A failed rule is a failure and an inconclusive one an error. An unmet advisory rule is skipped."""
    root = Element("testsuites", name=command)
    for title, decision in decisions.items():
        suite = SubElement(root, "testsuite", name=title)
        rulings = list(decision.rules)
        if not (decision.passed or decision.failed):
            rulings.append(Ruling(name="rules", status=decision.status, reason="; ".join(decision.reasons)))
        for ruling in rulings:
            name = " ".join(filter(None, [ruling.name, ruling.bound]))
            case = SubElement(suite, "testcase", name=_text(name), classname=f"maatml.{title}")
            if outcome := _outcome(ruling):
                SubElement(case, outcome, message=_text(ruling.reason))
            SubElement(case, "system-out").text = _text(ruling.reason)
    for element in (root, *root):
        for total, tag in (
            ("tests", "testcase"),
            ("failures", "failure"),
            ("errors", "error"),
            ("skipped", "skipped"),
        ):
            element.set(total, str(len(element.findall(f".//{tag}"))))
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _outcome(ruling: Ruling) -> str | None:
    if ruling.status == "pass":
        return None
    return "skipped" if ruling.tier == "advisory" else "failure" if ruling.status == "fail" else "error"


def _text(text: str) -> str:
    return _NOT_XML.sub("\ufffd", visible(text))
