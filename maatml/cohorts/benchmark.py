"""A selected run as a benchmark row. This alone reads prompts and completions."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import msgspec

from maatml.cells import compact_json
from maatml.cohorts.behaviour import folded
from maatml.cohorts.catalog import Catalog
from maatml.cohorts.entries import payloads
from maatml.cohorts.strata import behaviours
from maatml.measure.population_rows import WEIGHT_FIELD
from maatml.plan.dataset import FAMILY
from maatml.records.cohorts import Member, Place

_Said = tuple[str, str]
"""A role, and its text."""

_WHOLE_MESSAGES = ("gen_ai.input.messages", "gen_ai.output.messages")
_FLAT_ROLE = re.compile(
    r"(llm\.(input|output)_messages\.\d+\.message|gen_ai\.(prompt|completion)\.\d+)\.role"
)
_ADK = {"gcp.vertex.agent.llm_request": "contents", "gcp.vertex.agent.llm_response": "content"}


def benchmark_rows(members: Sequence[Member], catalog: Catalog) -> Iterator[dict[str, Any]]:
    """A row for each member whose trace holds a user's request."""
    places = {member.id: _places(member.id, catalog) for member in members}
    said = {
        place: list(_said(value)) for place, value in payloads(it for its in places.values() for it in its)
    }
    for member in members:
        conversation = [(role, text) for place in places[member.id] for role, text in said[place] if text]
        if request := next((text for role, text in conversation if role == "user"), None):
            replies = [text for role, text in conversation if role in ("assistant", "model")]
            yield {
                "sample_id": member.id,
                FAMILY: member.task,
                WEIGHT_FIELD: member.weight,
                "request": request,
                "expected": replies[-1] if replies else compact_json(member.tools),
                **{axis: value for axis, value in behaviours(member) if axis != "tool"},
                "tools": member.tools,
                "tags": member.tags,
            }


def _places(name: str, catalog: Catalog) -> list[Place]:
    if name in catalog.traces:
        return list(map(catalog.traces.place, catalog.traces.spans(name)))
    return [catalog.places[name]]


def _said(trace: dict[str, Any]) -> Iterator[_Said]:
    yield from _messages(trace.get("traj") or trace.get("messages"))
    attributes = trace.get("attributes") or {}
    if isinstance(attributes, list):
        attributes = {pair["key"]: _plain(pair.get("value")) for pair in attributes}
    for key in _WHOLE_MESSAGES:
        yield from _messages(_parsed(attributes.get(key)))
    for key, part in _ADK.items():
        if isinstance(body := _parsed(attributes.get(key)), dict):
            yield from _messages(body.get(part))
    for key in sorted(filter(_FLAT_ROLE.fullmatch, attributes), key=_flat_order):
        stem = key.removesuffix("role")
        texts = (attributes.get(f"{stem}{it}") for it in ("content", "contents.0.message_content.text"))
        yield folded(str(attributes[key])), _text(next(filter(None, texts), None))


def _plain(value: object) -> object:
    """OTLP wraps each value in the name of its type."""
    return next(iter(value.values()), None) if isinstance(value, dict) else value


def _flat_order(key: str) -> tuple[bool, int]:
    return "output" in key or "completion" in key, int(key.split(".")[2])


def _parsed(value: object) -> object:
    with suppress(msgspec.DecodeError, RecursionError):
        return msgspec.json.decode(value) if isinstance(value, str) else value
    return None


def _messages(messages: object) -> Iterator[_Said]:
    for message in messages if isinstance(messages, list) else [messages]:
        if isinstance(message, dict):
            yield folded(str(message.get("role"))), _text(message.get("content") or message.get("parts"))


def _text(content: object) -> str:
    if isinstance(content, list):
        return "\n".join(filter(None, map(_text, content)))
    if isinstance(content, dict) and content.get("type", "text") in ("text", "input_text", "output_text"):
        return _text(content.get("text") or content.get("content"))
    return content if isinstance(content, str) else ""
