"""Tuning glibc's allocator in a process of our own. None of it is for a user's process."""

import ctypes
import platform

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def dedicate_process() -> None:
    """glibc hands large blocks back to the kernel as they are freed, so every step would fault its pages in anew."""
    if _GLIBC:
        _GLIBC.mallopt(_M_MMAP_MAX, 0)
        _GLIBC.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


def give_back() -> None:
    if _GLIBC:
        _GLIBC.malloc_trim(0)
