"""Runs that are lists of messages: OpenAI's, Anthropic's, tau-bench's and tau2-bench's."""

import hashlib
from collections.abc import Sequence

import msgspec
from msgspec import Raw, Struct

from maatml.cells import as_text
from maatml.cohorts.behaviour import Excluded, Identifier, Toolbox, code, identifiers, recovery_of
from maatml.cohorts.entries import Data, decoded
from maatml.cohorts.rewards import tau2_reasons, tau_reasons
from maatml.records.cohorts import Execution

_ERROR_PREFIX = "Error"
_NATURAL_ENDS = (None, "user_stop", "agent_stop")


class _Function(Struct, gc=False):
    name: str | None = None


class _Call(Struct, gc=False):
    id: Identifier = None
    name: str | None = None
    function: _Function | None = None
    requestor: str | None = None


class _Block(Struct, gc=False):
    type: str | None = None
    id: Identifier = None
    name: str | None = None
    tool_use_id: Identifier = None
    is_error: bool | None = None


class _Message(Struct, gc=False):
    role: str | None = None
    content: str | list[_Block | str] | _Function | float | bool | None = None
    id: Identifier = None
    tool_calls: list[_Call] | None = None
    function_call: _Function | None = None
    tool_call_id: Identifier = None
    error: bool | str | _Function | None = None
    requestor: str | None = None
    stop_reason: str | None = None


class Chat(Struct, gc=False):
    id: Identifier = None
    task_id: Identifier = None
    trial: Identifier = None
    sample_id: Identifier = None
    eval_row_id: Identifier = None
    capture_id: Identifier = None
    capture_ids: list[Identifier] | None = None
    messages: list[_Message] | None = None
    stop_reason: str | None = None
    traj: list[_Message] | None = None
    reward: float | None = None
    info: Raw = Raw()
    reward_info: Raw = Raw()
    termination_reason: str | None = None


CHAT = msgspec.json.Decoder(Chat)


class _Transcript:
    """The agent's calls in order, and whether each failed."""

    __slots__ = ("calls", "failed", "has_blocks", "open", "turns")

    def __init__(self, messages: Sequence[_Message], reads_replies: bool) -> None:
        self.calls: list[str] = []
        self.failed: list[bool | None] = []
        self.open: dict[Identifier, list[int]] = {}
        self.has_blocks = False
        turns = 0
        for message in messages:
            role, content = message.role, message.content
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

    def _blocks(self, blocks: list[_Block | str]) -> None:
        for block in blocks:
            if isinstance(block, str):
                continue
            if block.tool_use_id is not None:
                self._result(block.tool_use_id, bool(block.is_error))
            elif block.type in ("tool_use", "server_tool_use", "mcp_tool_use"):
                self.has_blocks = True
                self._call(block.id, block.name)

    def _call(self, call_id: Identifier, name: str | None) -> None:
        self.open.setdefault(call_id, []).append(len(self.calls))
        self.calls.append(name or "")
        self.failed.append(None)

    def _result(self, call_id: Identifier, failed: bool) -> None:
        # Ids repeat within a run, so a result belongs to the latest call that has none.
        if waiting := self.open.get(call_id):
            self.failed[waiting.pop()] = failed


def read_chat(chat: Chat, data: Data, toolbox: Toolbox, allow_payload: bool) -> tuple[str, Execution]:
    """The name of the run's format, and the run."""
    messages = chat.traj or chat.messages or []
    transcript = _Transcript(messages, allow_payload and chat.traj is not None)
    is_benchmark = chat.traj is not None or bool(chat.reward_info)
    # A benchmark's run that crashed before its first reply still has its reward, and must still count.
    if not (transcript.turns or is_benchmark):
        raise Excluded("no_model_call")
    task, name = as_text(chat.task_id), as_text(chat.id)
    captures = (
        identifiers(chat.capture_id, *chat.capture_ids or ()) if chat.capture_id or chat.capture_ids else ()
    )
    if is_benchmark and task:
        # Not the run's own random id, so that two models' runs of a task pair up.
        name, captures = f"{task}#{as_text(chat.trial) or 0}", captures or identifiers(chat.id)
    name = name or as_text(chat.sample_id) or hashlib.sha256(bytes(data).strip()).hexdigest()[:16]
    tools, mode = toolbox.use(transcript.calls)
    row = chat.eval_row_id if chat.eval_row_id is not None else chat.sample_id
    run = Execution(
        id=name,
        task=task or name,
        eval_row=name if row is None else as_text(row) or name,
        captures=captures,
        mode=mode,
        tools=tools,
        recovery=recovery_of(transcript.calls, transcript.failed),
        turns=transcript.turns,
        score=chat.reward,
    )
    if is_benchmark:
        return _rewarded(run, chat), run
    if stop := chat.stop_reason or messages[-1].stop_reason:
        run.outcome = code(stop)
    return "anthropic" if stop or transcript.has_blocks else "openai", run


def _rewarded(run: Execution, chat: Chat) -> str:
    if chat.traj is None:
        run.score, run.reasons = tau2_reasons(chat.reward_info)
    else:
        run.reasons = tau_reasons(chat.info)
    if run.score is not None:
        run.outcome = "success" if run.score >= 1 else "failure"
    if chat.termination_reason not in _NATURAL_ENDS:
        run.outcome = code(chat.termination_reason)
        run.reasons = (f"ended:{run.outcome}", *run.reasons)
    return "tau2-bench" if chat.traj is None else "tau-bench"


class _Environment(Struct):
    domain_name: str | None = None


class _Info(Struct):
    environment_info: _Environment | None = None


_INFO = msgspec.json.Decoder(_Info | None)


def within_domain(run: Execution, info: Raw) -> Execution:
    """tau2-bench numbers the tasks of each domain from zero, so the domain is part of their names."""
    found = decoded(_INFO, info) if info else None
    if domain := found and found.environment_info and found.environment_info.domain_name:
        run.id, run.task, run.eval_row = (f"{code(domain)}/{it}" for it in (run.id, run.task, run.eval_row))
    return run
