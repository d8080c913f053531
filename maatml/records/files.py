"""Writes that leave the old state or the new one, whenever they are cut short."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from maatml.errors import refuse


def _beside(target: Path, suffix: str) -> Path:
    return target.with_name(f".{target.name}.{suffix}")


def _flush(path: Path) -> None:
    with path.open("rb") as stream:
        os.fsync(stream.fileno())


@contextmanager
def staged_file(target: Path) -> Iterator[Path]:
    """Yield a path to write. It takes the place of `target` only if the block succeeds."""
    if target.exists() and not target.is_file():
        raise refuse("only an ordinary file can be written here", file=target)
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = _beside(target, f"{secrets.token_hex(4)}.draft")
    try:
        yield draft
        _flush(draft)
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def write_atomically(target: Path, data: bytes) -> None:
    with staged_file(target) as draft:
        draft.write_bytes(data)


@contextmanager
def staged_folder(target: Path) -> Iterator[Path]:
    """Yield an empty folder to fill, which then replaces `target` whole. One writer at a time."""
    draft, previous = _beside(target, "draft"), _beside(target, "previous")
    if settled(target) == previous:
        previous.rename(target)
    for leftover in (draft, previous):
        shutil.rmtree(leftover, ignore_errors=True)
    draft.mkdir(parents=True)
    try:
        yield draft
        for path in draft.rglob("*"):
            if path.is_file():
                _flush(path)
        if target.exists():
            target.rename(previous)
        draft.rename(target)
        shutil.rmtree(previous, ignore_errors=True)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def settled(target: Path) -> Path:
    """Where to read a staged folder: a kill between its two renames leaves the old one set aside."""
    previous = _beside(target, "previous")
    return previous if previous.exists() and not target.exists() else target


@contextmanager
def locked(lock: Path) -> Iterator[None]:
    """Hold a file lock across a read and the write that depends on it. A holder may take it again."""
    from filelock import FileLock

    lock.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(lock.resolve(), is_singleton=True):
        yield


def lock_beside(file: Path) -> Path:
    """The lock of a file that stands in no model folder."""
    return _beside(file, "lock")


def is_held(lock: Path) -> bool:
    """Whether another process holds the lock now."""
    from filelock import FileLock, Timeout

    if not lock.exists():
        return False
    try:
        with FileLock(lock).acquire(blocking=False):
            return False
    except Timeout:
        return True
