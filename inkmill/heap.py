"""Tuning the allocator, the collector and the exit of a process of our own. None of it is for a user's process."""

import atexit
import ctypes
import gc
import os
import platform
import sys
from collections.abc import Callable
from contextlib import suppress

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4
_OBJECTS_BETWEEN_COLLECTIONS = 50_000
# glibc keeps the scraps beside aligned blocks in caches, where they stop freed tensors from merging, and refining takes
# 200 MB more. It reads this only as a process starts. Small operations get slower, so training goes without.
LEAN_HEAP = {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0:glibc.malloc.mxfast=0"}


def dedicate_process() -> None:
    """glibc hands large blocks back to the kernel as they are freed, so every step would fault its pages in anew."""
    if _GLIBC:
        _GLIBC.mallopt(_M_MMAP_MAX, 0)
        _GLIBC.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


def collect_seldom() -> None:
    """Loading PyTorch or MLflow makes a million objects, and searching them for cycles takes a fifth of that time."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)


def leave_promptly(status: Callable[[], int]) -> None:
    """At exit, once the handlers that come later have run, end without taking every module and operator apart."""

    def leave() -> None:
        with suppress(OSError, ValueError):
            sys.stdout.flush()
        os._exit(status())

    atexit.register(leave)


def give_back() -> None:
    if _GLIBC:
        _GLIBC.malloc_trim(0)


def restart_with_lean_heap() -> None:
    if not LEAN_HEAP.keys() & os.environ.keys():
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], {**os.environ, **LEAN_HEAP})
