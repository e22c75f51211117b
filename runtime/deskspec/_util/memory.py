"""Giving freed memory back to the system, where glibc would keep what pictures and video took."""

import ctypes
import os

_M_ARENA_MAX = -8


def release_memory() -> None:
    """It blocks."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def use_one_heap() -> None:
    """For a process of our own, before it starts a thread.

    Each thread would get a heap of its own, and `release_memory` leaves up to 64 MiB at the end of each.
    """
    if "MALLOC_ARENA_MAX" not in os.environ and (set_option := getattr(ctypes.CDLL(None), "mallopt", None)):
        set_option(_M_ARENA_MAX, 1)
