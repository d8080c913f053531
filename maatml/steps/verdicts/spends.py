"""Looks at held-out rows, and what past spends say about a run today."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from maatml.data.seen import sketch
from maatml.errors import listing, refuse
from maatml.judge.operating_points import budget_rules
from maatml.judge.rules import Condition, Limit, Rule
from maatml.progress import log
from maatml.records.decisions import Status
from maatml.records.ledger import Look, LookKind
from maatml.records.reports import Report, Subject
from maatml.records.runs import Run, all_looks
from maatml.steps.verdicts.gating import NO_GATES, rules_for
from maatml.steps.workspace import Workspace


def begin_look(workspace: Workspace, subject: Subject, kind: LookKind, force: bool = False) -> Look:
    """Enter a look in the ledger before any row is scored. A repeated blind is refused unless forced."""
    look = Look(
        kind=kind,
        population=subject.rows,
        sketch=sketch(workspace.population("blind"), workspace.plan.dataset) if kind == "blind" else (),
        run_id=subject.run_id,
        weights=subject.weights,
        settings_hash=subject.settings_hash,
        threshold=workspace.plan.evaluation.score_threshold,
    )
    with workspace.output.locked():
        spends = all_looks(workspace.output) if look.is_spend else []
        earlier = [spend for spend in spends if spend.repeats_rows(look)]
        repeats = [spend for spend in earlier if spend.concerns(subject.run_id, subject.weights)]
        if kind == "blind" and repeats:
            if not force:
                message = f"these weights have already had their look at the blind rows: {_told(repeats)}"
                raise refuse(message, fix="--force looks again, and is recorded as forced.")
            look = look.model_copy(update={"forced": True})
        _record(workspace, look)
    if earlier:
        log.warning("these rows have now been spent %d times: %s", len(earlier) + 1, _told([*earlier, look]))
    return look


def end_look(workspace: Workspace, look: Look, status: Status, report: Path) -> None:
    result = {"status": status, "report": workspace.output.relative(report)}
    _record(workspace, look.model_copy(update=result))


def spend_rules(workspace: Workspace, run: Run, evidence: Report) -> Iterator[Rule]:
    """The run's last blind on each blind set and last confirmation on this benchmark, by today's rules."""
    assert evidence.subject is not None
    looks = all_looks(workspace.output)
    own = [look for look in looks if look.is_spend and look.concerns(run.run_id, run.weights_hash)]
    budget = workspace.plan.evaluation.operating_point.budget
    confirmed = any((it.kind, it.population) == ("confirmation", evidence.subject.rows) for it in own)
    # Once confirmed, a run answers for its budget at whatever threshold it would ship with.
    for rule in budget_rules(evidence, budget, noise="advisory") if budget else ():
        if confirmed:
            yield rule
        elif budget and budget.metric in evidence.metrics:
            yield replace(rule, tier="advisory")
    for spend in {(spend.kind, spend.population): spend for spend in own}.values():
        if spend.kind == "confirmation" and spend.population != evidence.subject.rows:
            continue
        yield from _rules_of(workspace, spend, evidence)


def _rules_of(workspace: Workspace, spend: Look, evidence: Report) -> list[Rule]:
    path = workspace.folder / (spend.report or "")
    report = Report.read(path) if path.is_file() else None
    if report is None or not _is_of(report, spend):
        fault = "has no Report of its own"
    elif report.edited:
        fault = "has a Report that was changed after it was written"
    elif report.outcomes == evidence.outcomes:
        return []
    else:
        rules = [rule for rule in rules_for(workspace, report) if rule.name != NO_GATES]
        if spend.kind == "confirmation" and (budget := workspace.plan.evaluation.operating_point.budget):
            rules += budget_rules(report, budget, noise="advisory")
        return [_under(spend, rule) for rule in rules]
    return [Condition(spend.kind, None, f"the {spend.kind} of {spend.at} {fault}, so it cannot be judged")]


def _is_of(report: Report, spend: Look) -> bool:
    """A deleted Report's number is given out again."""
    it, spent = report.subject, (spend.population, spend.weights, spend.settings_hash, None)
    return it is not None and (it.rows, it.weights, it.settings_hash, it.limit) == spent


def _under(spend: Look, rule: Rule) -> Rule:
    name = f"{spend.kind}:{rule.name}"
    where = "on the blind rows" if spend.kind == "blind" else "at the confirmation"
    if isinstance(rule, Limit):
        again = "`evaluate --blind --force`" if spend.kind == "blind" else "a new confirmation"
        doubt = rule.doubt and f"{rule.doubt} ({again} measures it by today's settings)"
        return replace(rule, name=name, doubt=doubt, subject=f"{where}, {rule.subject or rule.name}")
    return replace(rule, name=name, reason=f"{where}, {rule.reason}")


def _record(workspace: Workspace, look: Look) -> None:
    with workspace.output.locked():
        workspace.ledger.add(look)
        if look.is_spend:
            others = [it for it in workspace.runs.find(look.run_id).spends if it.look_id != look.look_id]
            workspace.runs.update(look.run_id, spends=(*others, look))


def _told(looks: list[Look]) -> str:
    return listing((f"run {look.run_id} at {look.at[:19]}" for look in looks), limit=20)
