"""The commands that deal rows into populations, and check them."""

from maatml import steps
from maatml.cli.options import BUILD, Bare, Folder, Set, overrides
from maatml.cli.shell import Result, command


@command("prepare", BUILD)
def prepare(folder: Folder, bare: Bare = None, given: Set = None) -> Result:
    """Deal the rows into train, val and test."""
    from maatml.render.data import corpus_view

    lock = steps.prepare(folder, overrides=overrides(bare, given))
    return Result(lock, corpus_view(lock))
