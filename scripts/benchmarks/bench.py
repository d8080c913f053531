"""What a case works with: a folder, the two programs, and a way to time commands in turn."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib import metadata
from pathlib import Path
from statistics import median

ROOT = Path(__file__).resolve().parents[2]
PEER = "maatml 0.14.0"


@dataclass(frozen=True)
class Command:
    arguments: Sequence[str | Path]
    clears: Sequence[Path] = ()
    """Folders removed before each run, so that none profits from the last."""
    exits: Sequence[int] = (0,)

    def clearing(self, *folders: Path) -> "Command":
        return replace(self, clears=folders)


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_bytes: int
    """Of the largest process, if the command starts several."""


def typical(costs: Sequence[Cost]) -> Cost:
    """The median time and the highest peak."""
    return Cost(median(cost.seconds for cost in costs), max(cost.peak_bytes for cost in costs))


@dataclass(frozen=True)
class Comparison:
    work: str
    ours: Cost
    theirs: Cost | None = None
    against: str = PEER


@dataclass(frozen=True)
class Bench:
    folder: Path
    """The case's own, kept between runs."""
    peer_environment: Path
    repeat: int
    scale: float

    def scaled(self, size: int) -> int:
        return round(size * self.scale)

    def ours(self, *arguments: str | Path) -> Command:
        return Command([Path(sys.executable).with_name("maatml"), *arguments])

    def peer(self, *arguments: str | Path) -> Command:
        programs = self.peer_environment / "bin"
        if not (programs / "maatml").exists():
            subprocess.run([sys.executable, "-m", "venv", self.peer_environment], check=True)
            # With its training extra, and the torch that we are tested on.
            wanted = [PEER.replace(" ", "[ml]=="), f"torch=={metadata.version('torch').partition('+')[0]}"]
            install = [str(programs / "python"), "-m", "pip", "install", "--quiet", *wanted]
            subprocess.run(install, stdout=sys.stderr, check=True)
        # Its package has our name, so nothing of ours may be on its path.
        return Command(["env", "-u", "PYTHONPATH", programs / "maatml", *arguments])

    def time(self, *commands: Command, repeat: int | None = None) -> list[Cost]:
        """Each command's typical cost. They take turns, so that noise falls on all alike."""
        rounds = [[self._once(command) for command in commands] for _ in range(repeat or self.repeat)]
        return list(map(typical, zip(*rounds, strict=True)))

    def _once(self, command: Command) -> Cost:
        for folder in command.clears:
            shutil.rmtree(folder, ignore_errors=True)
        # What the last command left unwritten would otherwise be flushed on this one's time.
        os.sync()
        arguments = list(map(str, command.arguments))
        log = self.folder / "last.log"
        with log.open("wb") as stream:
            timed = [sys.executable, "-I", str(Path(__file__).with_name("stopwatch.py")), *arguments]
            printed = subprocess.check_output(timed, stderr=stream, cwd=self.folder)
        code, seconds, peak = printed.split()
        if int(code) not in command.exits:
            sys.exit(f"`{' '.join(arguments)}` exited {int(code)}. Its output is in {log}.")
        return Cost(float(seconds), int(peak))
