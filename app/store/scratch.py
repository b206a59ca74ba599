"""Temporary files, above all for arrays that are too large to hold, and are read by row."""

import errno
import mmap
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from app.store.database import DiskFull

Arrays = dict[str, NDArray[Any]]


def as_records(columns: Mapping[str, NDArray[Any]]) -> NDArray[np.void]:
    """One record for each row of the arrays, which may have any trailing shape."""
    fields = [(name, values.dtype, values.shape[1:]) for name, values in columns.items()]
    records = np.empty(len(next(iter(columns.values()))), fields)
    for name, values in columns.items():
        records[name] = values
    return records


class RowFile:
    """Written in batches of like records, then read by any thread.

    The file has no name, so it goes with this object, or with the process however that ends.
    """

    def __init__(self, batches: Iterable[NDArray[np.void]] = ()) -> None:
        self._file, self._dtype = tempfile.TemporaryFile(), np.dtype([])  # noqa: SIM115
        self._count = 0
        weakref.finalize(self, self._file.close)
        for records in batches:
            self.append(records)

    def append(self, records: NDArray[np.void]) -> None:
        self._dtype, self._count = records.dtype, self._count + len(records)
        with _room_checked():
            self._file.write(records.view(np.uint8).data)
            self._file.flush()

    def records(self, rows: NDArray[Any] | slice) -> NDArray[np.void]:
        return self._mapped()[rows].copy()

    def take(self, rows: NDArray[Any] | slice, fields: Iterable[str] = (), *columns: slice) -> Arrays:
        """A new array for each of these fields, or for all. A file with no batches has no fields."""
        records, names = self._mapped(), fields or self._dtype.names or ()
        return {name: np.require(records[name][rows, *columns], requirements=["C", "O", "A"]) for name in names}

    def _mapped(self) -> NDArray[np.void]:
        """Mapped anew for each read, so that the pages it touches do not stay in this process's memory."""
        if not self._file.tell():
            return np.empty(self._count, self._dtype)
        return np.frombuffer(mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ), self._dtype)


@contextmanager
def holding(content: bytes) -> Iterator[Path]:
    """A file for another process to read."""
    with tempfile.TemporaryDirectory(prefix="restock-") as folder:
        path = Path(folder, "content")
        with _room_checked():
            path.write_bytes(content)
        yield path


@contextmanager
def _room_checked() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise DiskFull("The folder for temporary files is full.", "Free some space there, or set TMPDIR.") from error
