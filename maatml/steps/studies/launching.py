"""Hydra's sweeper and launchers, set to sweep over the numbers of jobs that are compiled already."""

import os
import re
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from traceback import walk_tb
from typing import Any

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.core.singleton import Singleton
from hydra.core.utils import JobRuntime
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from maatml.errors import Refusal, refuse, require_extra, suggest
from maatml.plan.overrides import Override, parse_override, spell
from maatml.plan.shipped import shipped

_APP = "study"
_EXTRAS = {
    "joblib": ("parallel", "hydra_joblib_launcher"),
    "submitit_local": ("slurm", "hydra_submitit_launcher"),
    "submitit_slurm": ("slurm", "hydra_submitit_launcher"),
    "ray": ("ray", "hydra_ray_launcher"),
}
_SETTABLE = re.compile(r"hydra(/launcher|\.launcher\..+|\.sweeper\.max_batch_size|\.job\.(name|env_.+))")
_MAY_HOLD_A_SECRET = re.compile(r"env|setup|password|secret|token|://.*@", re.I)


@dataclass(frozen=True)
class Launcher:
    folder: Path
    overrides: tuple[str, ...]
    name: str
    settings: dict[str, Any]

    @property
    def kind(self) -> str:
        """Basic, Joblib, Local, Slurm or Ray, whatever a folder calls its own option."""
        return str(self.settings["_target_"]).rpartition(".")[2].removesuffix("Launcher")

    @property
    def recorded(self) -> tuple[str, ...]:
        """The overrides as a run keeps them: records travel, and credentials must not."""
        return tuple(
            f"{text.partition('=')[0]}=(withheld)" if _MAY_HOLD_A_SECRET.search(text) else text
            for text in self.overrides
        )

    def launch(self, job: Callable[[int], None], numbers: Sequence[int], logs: Path) -> None:
        """Run the jobs, and return when all have ended. It raises if the launcher lost one."""
        place = spell(str(logs)).replace("${", r"\${")
        sweep = [f"hydra.sweep.dir={place}", f"+job={','.join(map(str, numbers))}"]
        with _hydra(self.folder) as hydra:
            try:
                overrides = [*_for_hydra(self.overrides), *sweep]
                hydra.multirun(_APP, partial(_call, job), overrides, with_log_configuration=False)
            except Exception as error:
                self._wait_for_the_rest(error)
                raise
            finally:
                # Hydra copies the variables that `env_copy` names into it.
                (logs / "multirun.yaml").unlink(missing_ok=True)

    def _wait_for_the_rest(self, error: Exception) -> None:
        # These launchers give up at the first job that was killed, and never hand back the others.
        frames = [frame for frame, _ in walk_tb(error.__traceback__) if frame.f_code.co_name == "launch"]
        held = frames[-1].f_locals
        if self.kind in ("Local", "Slurm"):
            for submitted in held.get("jobs", ()):
                submitted.wait()
        elif self.kind == "Ray" and (tasks := held.get("runs")):
            import ray

            ray.wait(tasks, num_returns=len(tasks))


def choose_launcher(folder: Path, overrides: Sequence[str]) -> Launcher:
    """Compose the launcher's settings, and refuse those that could not work."""
    with _hydra(folder) as hydra:
        for override in map(parse_override, overrides):
            _check_override(override, hydra.config_loader.get_group_options("hydra/launcher"))
        try:
            config = hydra.compose_config(_APP, _for_hydra(overrides), RunMode.MULTIRUN).hydra
            config.sweep.dir = "."
            settings: Any = OmegaConf.to_container(config.launcher, resolve=True)
        except (HydraException, OmegaConfBaseException, KeyError) as error:
            cause = str(error.__cause__ or error).strip().partition("\n")[0]
            fix = "A launcher's settings follow the launcher: hydra/launcher=joblib hydra.launcher.n_jobs=2"
            raise refuse(f"the launcher cannot be set up: {cause}", fix=fix) from None
    if settings.get("tasks_per_node", 1) != 1 or settings.get("nodes", 1) != 1:
        fix = "For several devices, set trainer.devices and hydra.launcher.gpus_per_node."
        raise refuse("a job is one task on one node, and starts its own processes", fix=fix)
    return Launcher(folder, tuple(overrides), config.runtime.choices["hydra/launcher"], settings)


def check_startable(launcher: Launcher) -> None:
    if launcher.kind == "Slurm" and not shutil.which("sbatch"):
        fix = "Run this on a login node, or rehearse with hydra/launcher=submitit_local."
        raise refuse("there is no sbatch on this machine", fix=fix)
    # Left to itself Ray starts a cluster here, which opens ports and asks cloud services about the machine.
    if launcher.kind == "Ray" and not (launcher.settings["ray"]["init"].get("address") or _has_a_cluster()):
        fix = "Set hydra.launcher.ray.init.address to auto, to ray://HOST:10001, or to local to start one."
        raise refuse("Ray needs the address of a cluster", fix=fix)


def _has_a_cluster() -> bool:
    return "RAY_ADDRESS" in os.environ or ("ray" in sys.modules and sys.modules["ray"].is_initialized())


def _check_override(override: Override, options: list[str]) -> None:
    if not _SETTABLE.fullmatch(override.name):
        fix = "Set hydra/launcher, hydra.launcher.*, hydra.sweeper.max_batch_size or hydra.job.env_set.*."
        raise Refusal(override.origin.problem(f"a study has no setting {override.name}", fix))
    known = {*options, *_EXTRAS} - {"ray_aws"}
    if override.name != "hydra/launcher":
        return
    if override.value not in known:
        message = f"there is no launcher '{override.value}'"
        raise Refusal(override.origin.problem(message, suggest(override.value or "", known)))
    if override.value not in options:
        extra, module = _EXTRAS[override.value]
        require_extra(extra, [module], override.text)


def _for_hydra(overrides: Sequence[str]) -> list[str]:
    """The overrides, over our own settings for the launcher that they choose."""
    chosen = [it.value for it in map(parse_override, overrides) if it.name == "hydra/launcher"][-1:]
    ours = [f"+launchers@hydra.launcher={name}" for name in chosen if name in _EXTRAS]
    return [*ours, *map(_signed, overrides)]


def _signed(text: str) -> str:
    """Adding and setting are the same here, as they are in a plan."""
    bare = text.lstrip("+")
    if bare.startswith("hydra/"):
        return bare
    is_open = re.match(r"hydra\.(launcher\.(ray|additional_parameters)|job\.env_set)\.", bare)
    return f"++{bare}" if is_open else bare


def _call(job: Callable[[int], None], config: DictConfig) -> None:
    job(config.job)


@contextmanager
def _hydra(folder: Path) -> Iterator[Hydra]:
    """A Hydra of our own, which leaves the state of a Hydra app that calls us as it was."""
    Plugins.instance()
    before = Singleton._instances
    theirs = ("GlobalHydra", "VersionBase", HydraConfig.__name__, JobRuntime.__name__)
    Singleton._instances = {kind: it for kind, it in before.items() if kind.__name__ not in theirs}
    try:
        path = create_config_search_path(str(shipped("conf") / "hydra"))
        if (folder / "conf" / "hydra").is_dir():
            path.append("folder", str(folder / "conf"), anchor=SearchPathQuery("main"))
        yield Hydra("maatml", ConfigLoaderImpl(path))
    finally:
        Singleton._instances = before
