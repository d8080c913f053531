"""What a distillation did, and the cache of its teacher's replies."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

from maatml.errors import refuse
from maatml.records.base import Record
from maatml.records.decisions import Status
from maatml.records.journal import Journal
from maatml.records.output import Output


class Distillation(Record):
    schema_version: Literal["distillation/v1"] = "distillation/v1"
    finished: str
    teacher_model: str
    endpoint: str | None
    """None for a replay."""
    pool_sha256: str
    prompts: int
    """Each distinct prompt counts once."""
    repeats: int
    cached: int
    kept: int
    rejected: dict[str, int]
    """By the first layer of the validator that a reply failed, or `empty` or `cut_off`."""
    failed: dict[str, int]
    """Prompts with no reply, by cause."""
    out: str
    out_rows: int
    out_sha256: str | None

    @property
    def status(self) -> Status:
        return "pass" if self.kept and not self.failed else "investigate"


def distillations(output: Output) -> Journal[Distillation]:
    return Journal(output.root / "distill" / "distillations.jsonl", Distillation, output.lock)


class Reply(NamedTuple):
    text: str
    is_cut_off: bool


@dataclass(frozen=True)
class Replies:
    """By the hash of the request. Each is stored as it arrives, so a kill loses none that was paid for."""

    database: sqlite3.Connection

    @classmethod
    @contextmanager
    def open(cls, output: Output) -> Iterator[Self]:
        path = output.root / "distill" / "replies-v1.sqlite"
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with closing(sqlite3.connect(path, isolation_level=None, check_same_thread=False)) as database:
                # One writer holds the file, so the log needs no shared memory and works on network disks.
                database.executescript(
                    "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                    "CREATE TABLE IF NOT EXISTS replies (request TEXT PRIMARY KEY, text TEXT, cut_off INT)"
                )
                yield cls(database)
        except sqlite3.DatabaseError as error:
            fix = "If it is damaged, restore it, or delete it to ask the teacher again."
            raise refuse(f"the cache of replies cannot be used: {error}", file=path, fix=fix) from None

    def get(self, request: str) -> Reply | None:
        query = "SELECT text, cut_off FROM replies WHERE request = ?"
        found = self.database.execute(query, [request]).fetchone()
        return Reply(found[0], bool(found[1])) if found else None

    def add(self, request: str, reply: Reply) -> None:
        self.database.execute("INSERT OR REPLACE INTO replies VALUES (?, ?, ?)", [request, *reply])
