"""What every protocol is decoded to. Fields are named as in the `jsonl` format."""

from dataclasses import dataclass
from typing import Any, ClassVar

Fields = dict[str, int | bool | str]


@dataclass(slots=True)
class Element:
    """`source` is an index into `Capture.sources`, and `offset` that of the packet in its file."""

    kind: ClassVar[str]
    source: int
    offset: int


@dataclass(slots=True)
class Range(Element):
    """Instructions that ran one after the other. `space` names the code that was in memory."""

    kind = "range"
    start: int
    end: int
    count: int
    isa: str
    last: str
    last_size: int
    conditional: bool
    taken: bool
    no_path: bool
    sample: bool
    space: int


@dataclass(slots=True)
class Context(Element):
    """Holds for a source's later elements, until its next."""

    kind = "context"
    exception_level: int | None
    security: str | None
    width: int | None
    context_id: int | None
    vmid: int | None
    thumb: bool
    pid: int | None
    tid: int | None
    thread: str | None
    space: int


@dataclass(slots=True)
class ExceptionEntry(Element):
    kind = "exception"
    number: int | None
    name: str | None
    return_address: int | None
    tail_chained: bool
    data_marker: bool
    at_branch_target: bool


@dataclass(slots=True)
class ExceptionReturn(Element):
    kind = "exception_return"
    number: int | None


@dataclass(slots=True)
class Time(Element):
    kind = "time"
    type: str
    value: int | None
    hertz: int | None
    cycles: int | None
    frequency_changed: bool
    estimated: bool
    attached: bool


@dataclass(slots=True)
class Boundary(Element):
    """Tracing started or stopped: what comes after does not continue what came before."""

    kind = "boundary"
    type: str
    reason: str
    address: int | None


@dataclass(slots=True)
class Transaction(Element):
    kind = "transaction"
    type: str


@dataclass(slots=True)
class Data(Element):
    """A memory access. `instruction` counts from 0 in the source's latest range."""

    kind = "data"
    direction: str
    address: int | None
    value: int | None
    size: int | None
    instruction: int | None
    failed: bool


@dataclass(slots=True)
class Message(Element):
    """Written to the trace by software."""

    kind = "message"
    master: int | None
    channel: int
    payload: int | None
    bits: int | None
    text: bytes
    marked: bool


@dataclass(slots=True)
class Event(Element):
    kind = "event"
    name: str
    text: str
    fields: Fields


@dataclass(slots=True)
class Custom(Element):
    kind = "custom"
    type: int
    bytes: bytes


@dataclass(slots=True)
class Fault(Element):
    """What could not be decoded. Decoding resumes at the first certain point."""

    kind = "fault"
    cause: str
    address: int | None
    text: str
    remedy: str
    space: int


@dataclass(slots=True)
class Packet(Element):
    """One of the protocol's own packets."""

    kind = "packet"
    name: str
    bytes: bytes
    fields: Fields


# In the order of ElementKind.
_CLASSES: tuple[type[Element], ...] = (
    Range,
    Context,
    ExceptionEntry,
    ExceptionReturn,
    Time,
    Boundary,
    Transaction,
    Data,
    Message,
    Event,
    Custom,
    Fault,
    Packet,
)


def element_of(row: tuple[Any, ...]) -> Element:
    kind: int = row[0]
    return _CLASSES[kind](*row[1:])
