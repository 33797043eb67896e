"""The entry point, with the settings that only a process of our own may change."""

import ctypes
import gc
import platform

from changekit.cli import main

#: glibc's M_ARENA_MAX, M_MMAP_THRESHOLD and M_TRIM_THRESHOLD, by their numbers in malloc.h.
_ALLOCATOR_OPTIONS = {-8: 1, -3: 32 * 2**20, -1: 256 * 2**20}


def run() -> None:
    # By default glibc gives each thread a heap, and cached blocks leave holes in every one.
    if platform.libc_ver()[0] == "glibc":
        for option, value in _ALLOCATOR_OPTIONS.items():
            ctypes.CDLL(None).mallopt(option, value)
    # The libraries make many objects that live to the end. Searching them for garbage, on the way
    # in and again on the way out, is a good part of a small job.
    gc.set_threshold(200_000)
    try:
        main()
    finally:
        gc.freeze()
