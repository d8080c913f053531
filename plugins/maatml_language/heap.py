"""Steering glibc's heap while training on a CPU. A step frees and takes again hundreds of megabytes."""

import ctypes
import platform

_LIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3


def hold_heap() -> None:
    """Keep freed memory for the next step. Having the kernel map it anew took a fifth of each."""
    if _LIBC:
        _LIBC.mallopt(_TRIM_THRESHOLD, 2**31 - 1)
        _LIBC.mallopt(_MMAP_THRESHOLD, 32 << 20)


def trim_heap() -> None:
    """Give back what the activations took, so that saving does not come on top of it."""
    if _LIBC:
        _LIBC.malloc_trim(0)
