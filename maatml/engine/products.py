"""How a CPU multiplies matrices while a model trains or predicts."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch

_KERNEL_CACHES = ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY")
_KERNELS = 64


@contextmanager
def fast_products(device: torch.device) -> Iterator[None]:
    if device.type == "cpu":
        with _few_kernels(), _avx512_on_amd():
            yield
    else:
        yield


@contextmanager
def _few_kernels() -> Iterator[None]:
    """oneDNN, and torch again, keep a kernel for each of 1,024 shapes. Batches of text fill 400 MB so."""
    unset = [name for name in _KERNEL_CACHES if name not in os.environ]
    os.environ.update(dict.fromkeys(unset, str(_KERNELS)))
    try:
        yield
    finally:
        for name in unset:
            os.environ.pop(name, None)


@contextmanager
def _avx512_on_amd() -> Iterator[None]:
    """torch gives fp32 products to MKL, which leaves AVX-512 unused on AMD. oneDNN is twice as fast there.

    It gets only the products that are allowed to round to bf16, and takes up that offer on processors with
    AMX alone. So on these they stay in fp32.
    """
    has, setting = torch.cpu.get_capabilities().get, torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    chosen = setting.fp32_precision
    try:
        if has("sse4a") and has("avx512_f") and not has("amx_tile"):
            setting.fp32_precision = "bf16"
            if not _keeps_every_bit():
                setting.fp32_precision = chosen
        yield
    finally:
        setting.fp32_precision = chosen


def _keeps_every_bit() -> bool:
    """Should a later oneDNN learn to round without AMX, this shows it."""
    values = torch.full((256, 256), 1 + torch.finfo(torch.float32).eps)
    return (values @ torch.eye(256)).equal(values)
