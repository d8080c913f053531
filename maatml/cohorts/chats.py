"""Runs that are lists of messages: OpenAI's, Anthropic's, tau-bench's and tau2-bench's."""

import hashlib

import msgspec
from msgspec import Raw, Struct

from maatml.cells import as_number, as_text
from maatml.cohorts.behaviour import Excluded, Identifier, Malformed, Toolbox, code, identifiers, recovery_of
from maatml.cohorts.entries import Data, decoded
from maatml.cohorts.rewards import tau2_reasons, tau_reasons
from maatml.cohorts.transcripts import Message, Transcript
from maatml.records.cohorts import Execution

_NATURAL_ENDS = (None, "user_stop", "agent_stop")


class Chat(Struct, gc=False):
    id: Identifier = None
    task_id: Identifier = None
    trial: Identifier = None
    sample_id: Identifier = None
    eval_row_id: Identifier = None
    capture_id: Identifier = None
    capture_ids: list[Identifier] | None = None
    messages: list[Message] | None = None
    stop_reason: str | None = None
    traj: list[Message] | None = None
    reward: float | bool | str | None = None
    info: Raw = Raw()
    reward_info: Raw = Raw()
    termination_reason: str | None = None


class Simulations(Struct):
    """A tau2-bench file."""

    simulations: list[Raw]
    info: Raw = Raw()


CHAT = msgspec.json.Decoder(Chat)
SIMULATIONS = msgspec.json.Decoder(Simulations)


def read_chat(chat: Chat, data: Data, toolbox: Toolbox, allow_payload: bool) -> tuple[str, Execution]:
    """The name of the run's format, and the run."""
    messages = chat.traj or chat.messages or []
    transcript = Transcript(messages, allow_payload and chat.traj is not None)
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
        score=None if chat.reward is None else _number(chat.reward),
    )
    if is_benchmark:
        return _rewarded(run, chat), run
    last = next(it for it in reversed(messages) if it.role == "assistant")
    if stop := chat.stop_reason or last.stop_reason:
        run.outcome = code(stop)
    return "anthropic" if stop or transcript.has_blocks else "openai", run


def _number(reward: object) -> float | None:
    try:
        return as_number(reward)
    except ValueError as error:
        raise Malformed(f"its reward is {error}") from None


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
