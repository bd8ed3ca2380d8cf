"""Finds what a command started outside its process group, as Playwright does with a browser. Linux only."""

import ctypes
import os
import sys
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> None:
    """A descendant whose parent exits becomes this process's child, and so stays in sight."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))


def descendants(*, sparing: Collection[int] = ()) -> dict[int, int]:
    """Each descendant's process group, by its id. Those in `sparing` are left out, with their own."""
    children = defaultdict(list)
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, ValueError):  # It has exited meanwhile.
            _state, parent, group, *_ = (process / "stat").read_bytes().rpartition(b")")[2].split()
            children[int(parent)].append((int(process.name), int(group)))
    found: dict[int, int] = {}
    parents = [os.getpid()]
    while parents:
        for pid, process_group in children.pop(parents.pop(), []):
            if pid not in sparing:
                found[pid] = process_group
                parents.append(pid)
    return found
