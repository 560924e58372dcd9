"""The library's JSON formats as classes. Addresses are numbers here, and not hex strings."""

import dataclasses
import functools
import typing
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

T = TypeVar("T")


@dataclass(slots=True)
class Source:
    """One producer of trace, such as a core."""

    name: str
    protocol: str
    buffer: str
    file: str
    details: dict[str, str]
    trace_id: int | None = None
    cpu: int | None = None
    ticks_per_second: int | None = None


@dataclass(slots=True)
class Mapping:
    start: int
    end: int


@dataclass(slots=True)
class Image:
    """A file of code. Its `status` is "found", "missing" or "mismatched"."""

    name: str
    status: str
    mappings: list[Mapping]
    path: str | None = None
    build_id: str | None = None


@dataclass(slots=True)
class Problem:
    place: str
    cause: str
    remedy: str


@dataclass(slots=True)
class Info:
    kind: str
    trace_bytes: int
    sources: list[Source]
    images: list[Image]
    problems: list[Problem]


@dataclass(slots=True)
class Cost:
    instructions: int
    time_ns: int | None = None
    time_ticks: int | None = None
    cycles: int | None = None


@dataclass(slots=True, kw_only=True)
class FunctionProfile(Cost):
    """Its own cost excludes callees. The last three fields need `inclusive=True`."""

    name: str
    address: int
    samples: int = 0
    symbol: str | None = None
    image: str | None = None
    inclusive: Cost | None = None
    calls: int | None = None
    cut_calls: int | None = None


@dataclass(slots=True, kw_only=True)
class Profile(Cost):
    """The hottest of `functions` comes first."""

    no_path_instructions: int
    samples: int
    trace_bytes: int
    faults: int
    lost_bytes: int
    functions: list[FunctionProfile]


@dataclass(slots=True)
class Ratio:
    run: int
    total: int


@dataclass(slots=True)
class Totals:
    lines: Ratio
    functions: Ratio
    branches: Ratio
    instructions: Ratio


@dataclass(slots=True)
class BranchCoverage:
    address: int
    taken: int
    not_taken: int


@dataclass(slots=True)
class LineCoverage:
    line: int
    count: int
    branches: list[BranchCoverage]


@dataclass(slots=True)
class FunctionCoverage:
    """A function of the source: all its copies, the inlined ones too."""

    name: str
    symbol: str
    line: int
    calls: int


@dataclass(slots=True)
class FileCoverage:
    path: str
    totals: Totals
    functions: list[FunctionCoverage]
    lines: list[LineCoverage]


@dataclass(slots=True)
class SymbolCoverage:
    """A function of the object code."""

    name: str
    symbol: str
    address: int
    calls: int
    instructions: Ratio
    branches: Ratio


@dataclass(slots=True)
class BlockCoverage:
    start: int
    end: int
    count: int


@dataclass(slots=True)
class ImageCoverage:
    name: str
    whole: bool
    totals: Totals
    functions: list[SymbolCoverage]
    blocks: list[BlockCoverage]
    branches: list[BranchCoverage]
    build_id: str | None = None


@dataclass(slots=True)
class Coverage:
    """Unless it is `complete`, "not run" is only "not seen", and `note` says why."""

    inputs: int
    complete: bool
    faults: int
    lost_bytes: int
    no_path_instructions: int
    unplaced_instructions: int
    samples: int
    totals: Totals
    system_libraries: list[str]
    files: list[FileCoverage]
    images: list[ImageCoverage]
    note: str | None = None


@dataclass(slots=True)
class CallEvent:
    """Its `kind` is "call", "return" or "fault". `source` is an index into `Capture.sources`."""

    kind: str
    source: int
    offset: int
    track: int
    depth: int
    instruction: int
    function: str | None = None
    how: str | None = None
    instructions: int | None = None
    pid: int | None = None
    tid: int | None = None
    context_id: int | None = None
    time: int | None = None
    time_ns: int | None = None
    cycles: int | None = None
    duration: int | None = None
    duration_ns: int | None = None
    interpolated: bool = False
    resumed: bool = False
    not_traced: bool = False
    cause: str | None = None
    text: str | None = None


def from_json(kind: type[T], members: dict[str, Any]) -> T:
    hint: Any = kind
    return typing.cast(T, _converter(hint)(members))


@functools.cache
def _converter(hint: Any) -> Callable[[Any], Any]:
    parts = typing.get_args(hint)
    if type(None) in parts:
        return _converter(parts[0])
    if typing.get_origin(hint) is list:
        item = _converter(parts[0])
        return lambda values: [item(value) for value in values]
    if dataclasses.is_dataclass(hint):
        known = {name: _converter(each) for name, each in typing.get_type_hints(hint).items()}
        return lambda members: hint(
            **{name: known[name](value) for name, value in members.items() if name in known}
        )
    if hint is int:
        return lambda value: int(value, 16) if isinstance(value, str) else value
    return lambda value: value
