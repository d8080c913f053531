"""The tool calls in a list of messages, and which of them failed."""

from collections.abc import Sequence

from msgspec import Raw, Struct

from maatml.cohorts.behaviour import Identifier, folded

_ERROR_PREFIX = "Error"
_ROLES = frozenset({"assistant", "developer", "system", "tool", "user"})


class _Function(Struct, gc=False):
    name: str | None = None


class _Unread(Struct, gc=False, frozen=True):
    """Any object. What it holds is skipped."""


class _Call(Struct, gc=False):
    id: Identifier = None
    name: str | None = None
    function: _Function | None = None
    requestor: str | None = None


class _Block(Struct, gc=False):
    """A tool's reply may be a list of its own records, whose fields can be of any type."""

    type: object = None
    id: Identifier | bool | _Unread = None
    name: object = None
    tool_use_id: Identifier = None
    is_error: bool | None = None


_Part = _Block | str | float | bool | list[Raw] | None


class Message(Struct, gc=False):
    role: str | None = None
    content: str | list[_Part] | _Unread | float | bool | None = None
    id: Identifier = None
    tool_calls: list[_Call] | None = None
    function_call: _Function | None = None
    tool_call_id: Identifier = None
    error: bool | float | str | _Unread | None = None
    requestor: str | None = None
    stop_reason: str | None = None


class Transcript:
    """The agent's calls in order, and whether each failed."""

    __slots__ = ("calls", "failed", "has_blocks", "open", "turns")

    def __init__(self, messages: Sequence[Message], reads_replies: bool) -> None:
        self.calls: list[str] = []
        self.failed: list[bool | None] = []
        self.open: dict[object, list[int]] = {}
        self.has_blocks = False
        turns = 0
        for message in messages:
            role, content = message.role, message.content
            if role not in _ROLES:
                role = message.role = folded(role or "")
            if role == "assistant":
                turns += 1
                for call in message.tool_calls or ():
                    if call.requestor != "user":
                        self._call(call.id, (call.function or call).name)
                if message.function_call:
                    self._call(None, message.function_call.name)
            elif role == "tool" and message.requestor != "user":
                if message.error is not None:
                    self._result(message.tool_call_id or message.id, bool(message.error))
                elif reads_replies:
                    failed = isinstance(content, str) and content.startswith(_ERROR_PREFIX)
                    self._result(message.tool_call_id, failed)
            if type(content) is list:
                self._blocks(content)
        self.turns = turns

    def _blocks(self, blocks: list[_Part]) -> None:
        for block in blocks:
            if not isinstance(block, _Block):
                continue
            if block.tool_use_id is not None:
                self._result(block.tool_use_id, bool(block.is_error))
            elif block.type in ("tool_use", "server_tool_use", "mcp_tool_use"):
                self.has_blocks = True
                self._call(block.id, block.name if isinstance(block.name, str) else None)

    def _call(self, call_id: object, name: str | None) -> None:
        self.open.setdefault(call_id, []).append(len(self.calls))
        self.calls.append(name or "")
        self.failed.append(None)

    def _result(self, call_id: Identifier, failed: bool) -> None:
        # Ids repeat within a run, so a result belongs to the latest call that has none.
        if waiting := self.open.get(call_id):
            self.failed[waiting.pop()] = failed
