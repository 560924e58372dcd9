"""A place in one source's trace that moves both ways."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from . import _core
from ._elements import Context, Element, element_of
from ._errors import checked, checked_threads
from ._handle import Handle
from ._waiting import patiently

T = TypeVar("T")

_SHORT_MOVE = 1_000_000


@dataclass(frozen=True, order=True, slots=True)
class Mark:
    """A place to come back to. Marks of one source compare in the order of its trace."""

    _place: tuple[int, int, int]
    _owner: tuple[Handle, int, bool] = field(repr=False)


@dataclass(slots=True)
class StackFrame:
    """An outer frame's `address` is where it will go on. An `exception` is not code."""

    function: str
    address: int | None
    space: int
    exception: bool


@dataclass(slots=True)
class Backtrace:
    """The innermost frame is first. Unless it is `complete`, outer ones may be unknown."""

    frames: list[StackFrame]
    complete: bool


class Cursor:
    """It is on an instruction that is yet to run, on another element, or at the end.

    It decodes only what it passes. Using it while another thread does is a RuntimeError.
    """

    def __init__(self, handle: Handle, source: int, threads: int | None, time: bool) -> None:
        self._handle = handle
        self._owner = (handle, source, time)
        self._arguments = (source, checked_threads(threads), time)
        self._core: _core.Cursor | None = None
        self._resume: tuple[int, int, int] | None = None
        self._here()

    def to_start(self) -> None:
        """To the first instruction."""
        self._slowly(_core.Cursor.to_start)

    def to_end(self) -> None:
        """Past the last element: `move(-1)` then reaches the last instruction."""
        self._slowly(_core.Cursor.to_end)

    def to_number(self, number: int) -> bool:
        """To the instruction with that `number`. False, and at the end, if there is none."""
        return self._slowly(lambda core: core.to_number(checked("number", number)))

    def to_time(self, ticks: int) -> bool:
        """To the first instruction after a timestamp of at least `ticks`; else as `to_number`."""
        return self._slowly(lambda core: core.to_time(checked("ticks", ticks)))

    def to(self, mark: Mark) -> None:
        if mark._owner != self._owner:
            raise ValueError("the mark is of another capture or source, or differs in `time`")
        self._slowly(lambda core: core.to(*mark._place))

    def move(self, instructions: int) -> int:
        """Forward, or back if negative. Returns how many of the steps reached an instruction."""
        steps = checked("instructions", instructions, 1 - 2**64)
        if abs(steps) <= _SHORT_MOVE:
            return self._here().move(steps > 0, abs(steps))
        return self._slowly(lambda core: core.move(steps > 0, abs(steps)))

    def mark(self) -> Mark:
        return Mark(self._here().mark(), self._owner)

    @property
    def at_end(self) -> bool:
        return self._here().at_end()

    @property
    def address(self) -> int | None:
        """None unless it is on an instruction whose address is known."""
        return self._here().address()

    @property
    def element(self) -> Element | None:
        row = self._here().element(False)
        return element_of(row) if row else None

    @property
    def context(self) -> Context:
        """The one in force, with the offset of this place."""
        row = self._here().element(True)
        assert row is not None
        return Context(*row[1:])

    @property
    def timestamp(self) -> int | None:
        """The latest before this place, in ticks."""
        return self._here().timestamp()

    def number(self) -> int:
        """How many of the source's instructions come before it. It may cost a counting pass."""
        return self._slowly(_core.Cursor.number)

    def backtrace(self, frames: int | None = None, reach: int = 100_000_000) -> Backtrace:
        """It looks back until it has so many frames, or has passed about `reach` instructions."""
        most = 2**32 - 1 if frames is None else checked("frames", frames, 1, 2**32 - 1)
        rows, complete = self._slowly(lambda core: core.backtrace(most, checked("reach", reach)))
        return Backtrace([StackFrame(*row) for row in rows], complete)

    def _here(self) -> _core.Cursor:
        capture = self._handle.core()

        def make() -> _core.Cursor:
            made = _core.Cursor(capture, *self._arguments)
            if self._resume is None:
                made.to_start()
            else:
                made.to(*self._resume)
            return made

        core = self._core or patiently(make, lambda: None)
        self._core = core
        return core

    def _slowly(self, work: Callable[[_core.Cursor], T]) -> T:
        """The library's cursor cannot be stopped, so after Ctrl-C a new one takes its old place."""
        core = self._here()
        place = core.mark()

        def abandon() -> None:
            self._resume = place
            self._core = None

        return patiently(lambda: work(core), abandon)
