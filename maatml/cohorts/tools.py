"""Whether a tool reads or writes, by the words of its name."""

import re

from maatml.records.cohorts import ToolClass


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_READ = _words("""
    analyse analyze browse calculate cat check compare compute count describe diff divide estimate explain
    extract fetch find get glob grep inspect list load locate look lookup ls multiply parse peek preview query
    read retrieve scan search show subtract summarise summarize think translate validate verify view
""")
_WRITE = _words("""
    accept activate add append apply approve archive assign attach buy cancel clear confirm create deactivate
    delete destroy disable dismiss drop edit enable erase grant insert install invite kill mark mkdir modify
    move notify overwrite pay publish purge put reboot refuel reject remove rename replace reschedule reserve
    reset restart restore revert revoke rm rollback save sell send submit subscribe suspend terminate toggle
    truncate uninstall unlock unsubscribe upgrade upload upsert wipe withdraw write
""")
# Nouns too, as in `order_lookup` and `get_refund`, so a verb of reading outranks them.
_WRITE_UNLESS_READ = _words("""
    block book change charge checkout close comment commit copy deploy deposit email exchange issue lock merge
    order patch place post purchase push refund register reply resume return schedule set share start stop
    store transfer update
""")
_JOINS = _words("and or then")
# Passing the conversation on, or ending it, changes no record.
_CONVERSATIONAL = re.compile(r"(transfer|hand ?off|escalate) to (\w+ )*(human|agent)s?|final answer")
_CHECK_IN = re.compile(r"\bcheck (in|out)\b")


def class_of(name: str) -> ToolClass:
    # A server's name, as in `mcp__search__frob`, says nothing of what its tool does.
    own = name.rsplit("__", 1)[-1] if name.startswith("mcp__") else name
    words = [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", own)]
    if _CONVERSATIONAL.fullmatch(phrase := " ".join(words)):
        return "read"
    clauses: list[list[str]] = [[]]
    for word in _CHECK_IN.sub("checkout", phrase).split():
        if word in _JOINS:
            clauses.append([])
        else:
            clauses[-1].append(word)
    classes = list(map(_class_of_clause, clauses))
    if "write" in classes:
        return "write"
    # In `get_terms_and_conditions` the last word is a noun. In `get_and_frob` it is an unknown verb.
    joins_verbs = len(clauses[0]) == 1 and "unknown" in classes
    return "unknown" if joins_verbs else classes[0]


def _class_of_clause(words: list[str]) -> ToolClass:
    verbs = [word for word in words if word in _READ or word in _WRITE]
    if not verbs:
        return "unknown" if _WRITE_UNLESS_READ.isdisjoint(words) else "write"
    if verbs[0] in _WRITE or words[-1] in _WRITE:
        return "write"
    # `update_list` and `query_update` write, but `order_lookup` does not.
    writes_a_noun = words[0] in _WRITE_UNLESS_READ and verbs[0] in ("list", "view", "query", "count", "check")
    return "write" if writes_a_noun or "update" in (words[0], words[-1]) else "read"
