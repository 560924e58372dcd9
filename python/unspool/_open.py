"""Opening a capture, with the command's options as keywords."""

import os
from collections.abc import Iterable, Mapping
from decimal import Decimal, InvalidOperation

from . import _core
from ._capture import Capture
from ._errors import Path, checked, encoded, warn_of_problems
from ._handle import Handle
from ._waiting import patiently

Placed = tuple[Path, int]
Moment = int | float | str | Decimal

_MOST = 2**64 - 1


def _images(given: Path | Placed | Iterable[Path | Placed]) -> list[tuple[bytes, int | None]]:
    if isinstance(given, (str, bytes, os.PathLike)):
        return [(encoded(given), None)]
    if isinstance(given, tuple) and len(given) == 2 and hasattr(given[1], "__index__"):
        return [(encoded(given[0]), checked("an address", given[1]))]
    return [image for each in given for image in _images(each)]  # type: ignore[arg-type]


def _whole_and_billionths(moment: Moment) -> tuple[int, int]:
    try:
        whole, billionths = divmod(round(Decimal(str(moment)).scaleb(9)), 10**9)
    except (InvalidOperation, OverflowError):
        raise ValueError(f"{moment!r} is not a time") from None
    return checked("a time", whole), billionths


def _time_span(start: Moment | None, end: Moment | None) -> list[int]:
    first = (0, 0) if start is None else _whole_and_billionths(start)
    last = (_MOST, 0) if end is None else _whole_and_billionths(end)
    if last < first:
        raise ValueError("the end of `time` is before its start")
    return [*first, *last]


def _instruction_span(start: int | None, stop: int | None) -> list[int]:
    first = checked("the start of `instructions`", start or 0)
    return [
        first,
        _MOST if stop is None else checked("the stop of `instructions`", stop, first + 1),
    ]


def open(
    path: Path,
    *,
    elf: Path | Placed | Iterable[Path | Placed] = (),
    raw: Placed | Iterable[Placed] = (),
    symfs: Path = "",
    protocol: str = "",
    framing: str = "",
    settings: Mapping[str, str | int] | None = None,
    buffer: str | None = None,
    trace_id: int | None = None,
    cpu: int | None = None,
    pid: int | None = None,
    tid: int | None = None,
    time: tuple[Moment | None, Moment | None] | None = None,
    instructions: tuple[int | None, int | None] | None = None,
    last: int | None = None,
) -> Capture:
    """Opens a trace of any kind. Raises Error if it cannot be used.

    `elf` is a path, a `(path, address)`, or a list of those; `raw` needs the addresses. `time` is
    `(start, end)`, both included, in seconds, or ticks if their rate is unknown. `instructions` is
    `(start, stop)`, as in a slice.
    """
    elfs, raws = _images(elf), _images(raw)
    if any(address is None for _, address in raws):
        raise ValueError("say where the bytes were in memory: raw=(path, address)")
    if last is not None and instructions is not None:
        raise ValueError("give either `last` or `instructions`")
    options: dict[str, object] = {
        "elf": elfs,
        "raw": raws,
        "symfs": encoded(symfs),
        "protocol": encoded(protocol),
        "framing": encoded(framing),
        "settings": {encoded(name): encoded(str(v)) for name, v in (settings or {}).items()},
        "buffer": None if buffer is None else encoded(buffer),
        "time": None if time is None else _time_span(*time),
        "instructions": None if instructions is None else _instruction_span(*instructions),
        "last": None if last is None else checked("last", last, 1),
    }
    for name, number in {"trace_id": trace_id, "cpu": cpu, "pid": pid, "tid": tid}.items():
        options[name] = None if number is None else checked(name, number, most=2**31 - 1)

    file = encoded(path)
    stop = _core.Stop()
    core = patiently(lambda: _core.Capture(stop, file, options), stop.set)
    warn_of_problems(core.problems())
    filtered = any(each is not None for each in (pid, tid, time, instructions, last))
    handle = Handle(file.decode(errors="replace"), core, filtered)
    return Capture(handle, [each for each, _ in elfs])
