"""The questions that a capture answers."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Self

from . import _core
from ._errors import (
    Account,
    Error,
    Path,
    checked,
    checked_threads,
    encoded_all,
    nothing_decoded,
    warn_of_gaps,
    warn_of_problems,
)
from ._handle import Handle
from ._ranges import Ranges
from ._reader import Reader
from ._waiting import patiently

# Making their classes takes longer than decoding most traces, so each is imported where it is used.
if TYPE_CHECKING:
    from ._cursor import Cursor
    from ._elements import Element, Range
    from ._results import CallEvent, Coverage, Info, Profile, Source


@dataclass(slots=True)
class Symbol:
    """`name` is demangled, and `image` an index into `Capture.info.images`."""

    name: str
    symbol: str
    start: int
    end: int
    image: int


@dataclass(slots=True)
class SourceLine:
    function: str
    file: str
    line: int


def _elements_of(intake: _core.Intake) -> list[Element]:
    from ._elements import element_of

    return [element_of(row) for row in intake.elements()]


def _place(address: int, space: int | None) -> tuple[int, int | None]:
    if space is not None:
        space = checked("space", space, most=2**32 - 1)
    return checked("address", address), space


def _isa_number(isa: str) -> int:
    if isa not in _core.ISAS:
        raise ValueError(f"isa must be one of {', '.join(_core.ISAS)}")
    return _core.ISAS.index(isa)


class Capture:
    """What `open` returns. Any number of threads may use it at once.

    `threads` is how many decode, by default one for each core. No result depends on it.
    """

    def __init__(self, handle: Handle, elfs: list[bytes]) -> None:
        self._handle = handle
        self._elfs = elfs

    def __repr__(self) -> str:
        return f"<unspool.Capture {self._handle.path!r}{', closed' if self.closed else ''}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Using it, its readers or its cursors is then a ValueError. Results stay valid."""
        self._handle.close()

    @property
    def closed(self) -> bool:
        return self._handle.closed

    @cached_property
    def info(self) -> Info:
        from ._results import Info, from_json

        return from_json(Info, json.loads(self._handle.core().info()))

    @property
    def sources(self) -> list[Source]:
        return self.info.sources

    def elements(self, *, time: bool = True, threads: int | None = None) -> Reader[Element]:
        """Everything, in order. It is quicker without `time`."""
        return Reader(self._handle, _elements_of, threads=threads, time=time)

    def packets(self, *, threads: int | None = None) -> Reader[Element]:
        """The protocol's own packets, and faults."""
        return Reader(self._handle, _elements_of, threads=threads, time=True, packets=True)

    def ranges(self, *, size: int = 16384, threads: int | None = None) -> Reader[Ranges]:
        """The ranges, in order, 1 to `size` at a time."""
        room = checked("size", size, 1, 2**31)

        def take(intake: _core.Intake) -> list[Ranges]:
            ranges = Ranges(intake, room)
            return [ranges] if ranges else []

        return Reader(self._handle, take, threads=threads, time=False, subject="instructions")

    def calls(
        self,
        functions: str | Iterable[str] = (),
        *,
        depth: int | None = None,
        inlined: bool = False,
        threads: int | None = None,
    ) -> Reader[CallEvent]:
        """Each call and return; or those of `functions` (names or patterns) and all they call."""
        from ._results import CallEvent, from_json

        patterns = [functions] if isinstance(functions, str) else list(functions)
        levels = 2**32 - 1 if depth is None else checked("depth", depth, 1, 2**32 - 1)
        numbers = {source.name: number for number, source in enumerate(self.sources)}

        def take(intake: _core.Intake) -> list[CallEvent]:
            lines = intake.calls(patterns, levels, inlined).splitlines()
            events = json.loads(b"[%b]" % b",".join(lines))
            return [from_json(CallEvent, e | {"source": numbers[e["source"]]}) for e in events]

        subject = f"calls of {', '.join(patterns)}" if patterns else "calls"
        return Reader(self._handle, take, threads=threads, time=True, subject=subject)

    def profile(self, *, inclusive: bool = False, threads: int | None = None) -> Profile:
        """What each function ran. `inclusive` adds callees, calls and time, and is slower."""
        from ._results import Profile, from_json

        stop = _core.Stop()
        work = partial(self._handle.core().profile, stop, checked_threads(threads), inclusive)
        document, account = patiently(work, stop.set)
        profile = from_json(Profile, json.loads(document))
        if not profile.instructions and not profile.samples:
            raise nothing_decoded(self._handle.path, "instructions", Account(*account))
        warn_of_gaps(Account(*account), stacklevel=2)
        return profile

    def coverage(
        self,
        *others: Capture,
        include: Path | Iterable[Path] = (),
        exclude: Path | Iterable[Path] = (),
        images: Path | Iterable[Path] = (),
        threads: int | None = None,
    ) -> Coverage:
        """Which lines, functions and branches ran, here or in `others`."""
        from ._results import Coverage, from_json

        if not all(isinstance(each, Capture) for each in others):
            raise TypeError("`others` must be captures; give patterns as include= or exclude=")
        captures = (self, *others)
        patterns = {"include": include, "exclude": exclude, "images": images}
        options = {name: encoded_all(given) for name, given in patterns.items()}
        options["named_images"] = [elf for capture in captures for elf in capture._elfs]
        inputs = [(capture._handle.path, capture._handle.core()) for capture in captures]
        stop = _core.Stop()
        work = partial(_core.coverage, inputs, stop, checked_threads(threads), options)
        document, accounts, problems, refusal = patiently(work, stop.set)

        warn_of_problems(problems)
        for account in accounts:
            warn_of_gaps(Account(*account), stacklevel=2)
        if refusal:
            raise Error(*refusal)
        return from_json(Coverage, json.loads(document))

    def cursor(self, source: int = 0, *, time: bool = True, threads: int | None = None) -> Cursor:
        """On the first instruction of `sources[source]`."""
        from ._cursor import Cursor

        return Cursor(self._handle, checked("source", source, most=2**32 - 1), threads, time)

    def symbol(self, address: int, space: int | None = None) -> Symbol | None:
        """`space`, a range's, is needed only where processes had different code at `address`."""
        row = self._handle.core().symbol(*_place(address, space))
        return Symbol(*row) if row else None

    def lines(self, address: int, space: int | None = None) -> list[SourceLine]:
        """The innermost inlined function first. Empty without debug information."""
        return [SourceLine(*row) for row in self._handle.core().lines(*_place(address, space))]

    def disassemble(self, address: int, isa: str, space: int | None = None) -> str:
        address, space = _place(address, space)
        return self._handle.core().disassemble(address, _isa_number(isa), space)

    def addresses(self, of: Range) -> list[int]:
        """Of each instruction. Empty for a range with no path."""
        core = self._handle.core()
        if of.no_path:
            return []
        return core.addresses(of.space, of.start, of.end, of.count, _isa_number(of.isa))
