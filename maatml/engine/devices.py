"""The devices that a run may use, and what the environment manifest says of them."""

import os
import shutil
import subprocess

import torch
from pydantic import JsonValue

from maatml.errors import refuse
from maatml.plan.execution import Trainer


def choose_devices(trainer: Trainer) -> list[torch.device]:
    """A device for each process. Several GPUs count up from the one that is named."""
    name, count = trainer.device, trainer.devices
    present = {"cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available())}
    if name in ("auto", "gpu"):
        fallback = "cpu" if name == "auto" else "cuda"
        name = next((kind for kind, found in present.items() if found), fallback)
    kind, _, index = name.partition(":")
    if kind == "cpu":
        return [torch.device("cpu")] * count
    first = int(index or 0)
    if first + count > present[kind]:
        asked = (
            f"the device '{trainer.device}' is" if count == 1 else f"{count} '{trainer.device}' devices are"
        )
        raise refuse(
            f"{asked} not available: torch {torch.__version__} finds {present[kind]} {kind.upper()} devices",
            fix="Use --device cpu, or name devices that this machine has.",
        )
    return [torch.device(kind, number) for number in range(first, first + count)]


def describe_torch() -> dict[str, JsonValue]:
    gpus: list[JsonValue] = [torch.cuda.get_device_name(index) for index in range(torch.cuda.device_count())]
    return {
        "cuda": torch.version.cuda,
        "cudnn": torch.backends.cudnn.version(),  # type: ignore[no-untyped-call]
        "gpus": gpus,
        "driver": _driver() if gpus else None,
        "mps": torch.backends.mps.is_available(),
        "cpu_capability": torch.backends.cpu.get_cpu_capability(),
        "threads": torch.get_num_threads(),
        "determinism": {
            "deterministic_algorithms": torch.are_deterministic_algorithms_enabled(),
            "cudnn_deterministic": torch.backends.cudnn.deterministic,
            "cudnn_benchmark": torch.backends.cudnn.benchmark,
            "cuda_matmul_precision": torch.backends.cuda.matmul.fp32_precision,
            "cpu_matmul_precision": torch.backends.mkldnn.matmul.fp32_precision,  # type: ignore[attr-defined]
            "cublas_workspace_config": os.environ.get("CUBLAS_WORKSPACE_CONFIG"),
        },
    }


def _driver() -> str | None:
    if not (program := shutil.which("nvidia-smi")):
        return None
    query = [program, "--query-gpu=driver_version", "--format=csv,noheader"]
    answer = subprocess.run(query, capture_output=True, text=True)
    return answer.stdout.partition("\n")[0] if answer.returncode == 0 else None
