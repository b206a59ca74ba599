"""Peak memory of a process and all that it starts, from Linux's /proc."""

import threading
from contextlib import suppress
from pathlib import Path
from typing import Self

import psutil

_SECONDS_BETWEEN_SAMPLES = 0.05
_SAMPLES_BETWEEN_SEARCHES = 10  # finding the descendants costs more than reading them


class MemoryWatch:
    """Samples for the length of a `with` block. The figures are in bytes.

    largest       the kernel's high-water mark of the largest process, since that process began
    largest_held  the most that one process was seen to hold during the block
    together      the most that all held at one time, with the pages that they share counted once
    """

    def __init__(self, *pids: int) -> None:
        self.roots = [psutil.Process(pid) for pid in pids]
        self.largest = self.largest_held = self.together = 0
        self._done, self._thread = threading.Event(), threading.Thread(target=self._watch)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()

    def _watch(self) -> None:
        with suppress(psutil.NoSuchProcess):
            while not self._done.is_set():
                family = {each.pid for root in self.roots for each in (root, *root.children(recursive=True))}
                for _ in range(_SAMPLES_BETWEEN_SEARCHES):
                    self._sample(family)
                    self._done.wait(_SECONDS_BETWEEN_SAMPLES)

    def _sample(self, pids: set[int]) -> None:
        if readings := [reading for reading in map(_read, pids) if reading]:
            peak, own, mapped, shared = zip(*readings, strict=True)
            self.largest = max(self.largest, *peak)
            self.largest_held = max(self.largest_held, *(sum(held) for _, *held in readings))
            self.together = max(self.together, sum(own) + max(mapped) + max(shared))


def _read(pid: int) -> list[int] | None:
    """A process's peak, its own pages, its mapped files and its shared memory. None once it has ended."""
    with suppress(OSError, KeyError):
        fields = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
        return [1024 * int(fields[name].split()[0]) for name in ("VmHWM", "RssAnon", "RssFile", "RssShmem")]
    return None
