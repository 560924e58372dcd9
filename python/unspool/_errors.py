"""What goes wrong, and the checks of arguments."""

import operator
import os
import warnings
from collections.abc import Iterable
from dataclasses import dataclass

from . import _core

Path = str | bytes | os.PathLike[str] | os.PathLike[bytes]


class Error(Exception):
    """An input that cannot be used at all. Damage inside a trace is a `Fault` instead."""

    def __init__(self, place: str, cause: str, remedy: str) -> None:
        super().__init__(place, cause, remedy)
        self.place = place
        self.cause = cause
        self.remedy = remedy

    def __str__(self) -> str:
        return _core.message(self.place, self.cause, self.remedy)


class TraceWarning(UserWarning):
    """A result has gaps, or something was wrong with an input that could still be used."""


@dataclass(slots=True)
class Account:
    """How far a result can be trusted. `text` says what was lost, why, and the remedy."""

    faults: int
    lost_bytes: int
    text: str


def warn_of_gaps(account: Account, stacklevel: int) -> None:
    if account.faults:
        warnings.warn(account.text.rstrip(), TraceWarning, stacklevel + 1)


def warn_of_problems(problems: list[tuple[str, str, str]]) -> None:
    if problems:
        lines = [_core.message(*problem) for problem in problems[:5]]
        if len(problems) > len(lines):
            lines.append(f"and {len(problems) - len(lines)} more")
        warnings.warn("\n".join(lines), TraceWarning, 3)


def nothing_decoded(place: str, subject: str, account: Account) -> Error:
    remedy = "; ".join(filter(None, map(str.strip, account.text.splitlines())))
    return Error(
        place,
        f"no {subject} could be decoded",
        remedy or "check the selection; elements() shows what the trace does hold",
    )


def checked(name: str, value: int, least: int = 0, most: int = 2**64 - 1) -> int:
    """A Python or NumPy integer, if it is in range."""
    number = operator.index(value)
    if not least <= number <= most:
        raise ValueError(f"{name} must be from {least} to {most}, not {number}")
    return number


def checked_threads(threads: int | None) -> int:
    return 0 if threads is None else checked("threads", threads, 1, 1024)


def encoded(path: Path) -> bytes:
    result = os.fsencode(path)
    if b"\0" in result:
        raise ValueError("a path holds a null byte")
    return result


def encoded_all(paths: Path | Iterable[Path]) -> list[bytes]:
    if isinstance(paths, (str, bytes, os.PathLike)):
        return [encoded(paths)]
    return [encoded(path) for path in paths]
