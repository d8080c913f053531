"""Loading the installed model families, and a model folder's own plugins."""

import sys
from collections.abc import Sequence
from functools import cache
from importlib.machinery import FileFinder, SourceFileLoader
from importlib.metadata import entry_points
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from traceback import extract_tb
from types import CodeType

from maatml.digests import digest_file, digest_value
from maatml.errors import Refusal, refuse
from maatml.registry import FOLDER_PACKAGE, Registry, registered


def load_plugins(paths: Sequence[Path] = ()) -> Registry:
    """The installed plugins and those at `paths`, each a Python file or a package's folder."""
    _load_installed()
    return registered([_load(path.resolve()) for path in paths])


def plugin_files(path: Path) -> dict[str, Path]:
    """The files that make up a plugin, by their path from the folder that holds it."""
    files = {file.relative_to(path.parent): file for file in (sorted(path.rglob("*")) or [path])}
    return {
        name.as_posix(): file
        for name, file in files.items()
        if file.is_file() and not any(part.startswith((".", "__pycache__")) for part in name.parts[1:])
    }


def digest_plugins(paths: Sequence[Path]) -> str:
    return digest_value([{name: digest_file(file) for name, file in plugin_files(p).items()} for p in paths])


@cache
def _load_installed() -> None:
    for entry in entry_points(group="maatml.plugins"):
        entry.load()


class _FromSource(SourceFileLoader):
    """Skips bytecode caches: they litter the folder, and can outlive an edit made within a second."""

    def get_code(self, fullname: str) -> CodeType:
        return compile(self.get_data(self.path), self.path, "exec", dont_inherit=True)


def _load(path: Path) -> str:
    # The name follows the content, so that edited code is never served from `sys.modules`.
    package = FOLDER_PACKAGE + digest_value([str(path), digest_plugins([path])])[:16]
    if package in sys.modules:
        return package
    entry = path / "__init__.py" if path.is_dir() else path
    if not entry.is_file() or entry.suffix != ".py":
        raise refuse("a plugin is a .py file, or a folder with an __init__.py", file=path)
    for folder in {file.parent for file in plugin_files(path).values()} - {path.parent}:
        sys.path_importer_cache[str(folder)] = FileFinder(str(folder), (_FromSource, [".py"]))
    loader = _FromSource(package, str(entry))
    spec = spec_from_file_location(package, entry, loader=loader)
    assert spec is not None
    sys.modules[package] = module = module_from_spec(spec)
    try:
        loader.exec_module(module)
    except Exception as error:
        del sys.modules[package]
        if isinstance(error, Refusal):
            raise
        frames = [frame for frame in extract_tb(error.__traceback__) if frame.filename.startswith(str(path))]
        file, line = (frames[-1].filename, frames[-1].lineno) if frames else (str(entry), None)
        raise refuse(f"the plugin failed to load: {error!r}", file=file, line=line) from error
    return package
