"""The structured part of what tau-bench and tau2-bench say about a reward. Their prose is never read."""

import msgspec
from msgspec import Raw, Struct

from maatml.cohorts.behaviour import code
from maatml.cohorts.entries import decoded


class _Parts(Struct):
    r_actions: float | None = None
    r_outputs: float | None = None


class _TauReward(Struct):
    info: _Parts | None = None


class _TauInfo(Struct):
    reward_info: _TauReward | None = None


class _Check(Struct):
    met: bool | None = None
    action_match: bool | None = None


class _Tau2Reward(Struct):
    reward: float | None = None
    reward_breakdown: dict[str, float | None] | None = None
    action_checks: list[_Check] | None = None
    env_assertions: list[_Check] | None = None
    nl_assertions: list[_Check] | None = None
    communicate_checks: list[_Check] | None = None


_TAU = msgspec.json.Decoder(_TauInfo | None)
_TAU2 = msgspec.json.Decoder(_Tau2Reward | None)
_CHECKS = ("action_checks", "env_assertions", "nl_assertions", "communicate_checks")


def tau_reasons(info: Raw) -> tuple[str, ...]:
    found = decoded(_TAU, info) if info else None
    parts = (found and found.reward_info and found.reward_info.info) or _Parts()
    return _fell_short({"actions": parts.r_actions, "outputs": parts.r_outputs})


def tau2_reasons(reward_info: Raw) -> tuple[float | None, tuple[str, ...]]:
    """The reward, and the parts and checks that fell short."""
    found = decoded(_TAU2, reward_info) or _Tau2Reward()
    unmet = (
        kind for kind in _CHECKS if not all(it.met or it.action_match for it in getattr(found, kind) or ())
    )
    return found.reward, (*_fell_short(found.reward_breakdown or {}), *(f"unmet:{kind}" for kind in unmet))


def _fell_short(parts: dict[str, float | None]) -> tuple[str, ...]:
    short = {name: value for name, value in parts.items() if value is not None and value < 1}
    return tuple(f"{code(name.lower())}={value:g}" for name, value in sorted(short.items()))
