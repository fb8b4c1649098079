"""Process-wide settings, so the command makes them and the library does not."""

import ctypes
import platform
import time

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4
SECONDS_PER_TRIM = 20


def reuse_freed_memory() -> None:
    """glibc may return each step's buffers to the system, then fault them in again page by page."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_MAX, 0)
        libc.mallopt(M_TRIM_THRESHOLD, -1)  # never


class Trimmer:
    """Now and then returns the holes among what is kept, which would add up over a long run."""

    def __init__(self) -> None:
        self.due = 0.0

    def __call__(self) -> None:
        if time.monotonic() >= self.due and platform.libc_ver()[0] == "glibc":
            ctypes.CDLL(None).malloc_trim(0)
            self.due = time.monotonic() + SECONDS_PER_TRIM
