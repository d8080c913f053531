"""Giving free memory back. glibc keeps the gaps between a step's activations, and they add up."""

import ctypes
import platform


def trim_heap() -> None:
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
