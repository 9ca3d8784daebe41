"""Reads the arrays of an `.npz` file some rows at a time, so that it need not fit in memory."""

import math
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from farreach.core.task import Array
from farreach.replay.datasets.columns import Unusable

KIND = "an .npz file"
DAMAGE = (zipfile.BadZipFile, zlib.error, tokenize.TokenError, ValueError, EOFError, RuntimeError)


class _Column:
    def __init__(self, member: IO[bytes]) -> None:
        old = npy.read_magic(member) == (1, 0)
        header = npy.read_array_header_1_0 if old else npy.read_array_header_2_0
        self.shape, self._transposed, self.dtype = header(member)
        self._member, self._done = member, 0
        self._whole: Array | None = None

    def take(self, count: int) -> Array:
        self._done += count
        if not self._transposed:
            return self._values(count).reshape(count, *self.shape[1:])
        if self._whole is None:  # in Fortran's order, a row is spread over all of the file
            self._whole = self._values(self.shape[0]).reshape(self.shape, order="F")
        return self._whole[self._done - count : self._done]

    def _values(self, rows: int) -> Array:
        count = rows * math.prod(self.shape[1:])
        return np.frombuffer(self._member.read(count * self.dtype.itemsize), self.dtype, count)


@contextmanager
def columns(path: Path) -> Iterator[dict[str, _Column]]:
    with zipfile.ZipFile(path) as archive, ExitStack() as members:
        found = {
            name.removesuffix(".npy"): _Column(members.enter_context(archive.open(name)))
            for name in archive.namelist()
            if name.endswith(".npy")
        }
        if pickled := [name for name, column in found.items() if column.dtype.hasobject]:
            raise Unusable(
                f"holds `{pickled[0]}` as pickled objects, which could run any code if loaded. "
                "Leave it out, or save it as one array of numbers, episodes end to end"
            )
        yield found
