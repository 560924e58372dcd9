"""Ranges as NumPy arrays."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from . import _core

if TYPE_CHECKING:
    from numpy.typing import NDArray

CONDITIONAL, TAKEN, NO_PATH, SAMPLE = 1, 2, 4, 8


class Ranges:
    """Consecutive ranges, with an array for each field. They stay valid while they are held."""

    __slots__ = ("_block", "_room", "_runs", "_size")

    def __init__(self, intake: _core.Intake, room: int) -> None:
        # Columns, in native/intake.h, has the layout.
        self._block = np.empty((36 * room + 7) // 8, np.uint64)
        self._room = room
        self._size, self._runs = intake.fill(self._block)

    def __len__(self) -> int:
        return self._size

    def __repr__(self) -> str:
        return f"<unspool.Ranges: {self._size}>"

    @property
    def start(self) -> NDArray[np.uint64]:
        return self._block[: self._size]

    @property
    def end(self) -> NDArray[np.uint64]:
        """Exclusive."""
        return self._block[self._room : self._room + self._size]

    @property
    def count(self) -> NDArray[np.uint32]:
        """Of instructions."""
        return self._words(4, self._size)

    @property
    def isa(self) -> NDArray[np.uint8]:
        """Indices into ISAS."""
        return self._ending(0)

    @property
    def last(self) -> NDArray[np.uint8]:
        """The kind of the last instruction: indices into INSTRUCTION_KINDS."""
        return self._ending(1)

    @property
    def last_size(self) -> NDArray[np.uint8]:
        return self._ending(2)

    @property
    def flags(self) -> NDArray[np.uint8]:
        """The bits CONDITIONAL, TAKEN, NO_PATH and SAMPLE."""
        return self._ending(3)

    @property
    def source(self) -> NDArray[np.uint32]:
        """Indices into `Capture.sources`."""
        return self._spread(1)

    @property
    def space(self) -> NDArray[np.uint32]:
        """Which code was in memory."""
        return self._spread(2)

    def _words(self, column: int, count: int) -> NDArray[np.uint32]:
        return np.frombuffer(self._block, np.uint32, count, 4 * column * self._room)

    def _ending(self, byte: int) -> NDArray[np.uint8]:
        return self._words(5, self._size).view(np.uint8)[byte::4]

    def _spread(self, member: int) -> NDArray[np.uint32]:
        runs = self._words(6, 3 * self._runs)
        return np.repeat(runs[member::3], np.diff(runs[::3].astype(np.intp), append=self._size))
