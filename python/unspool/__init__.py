"""Turns processor execution traces back into what ran.

with unspool.open("samples/queens") as capture:
    print(sum(int(ranges.count.sum()) for ranges in capture.ranges()))
"""

from ._capture import Capture, SourceLine, Symbol
from ._core import INSTRUCTION_KINDS, ISAS, VERSION
from ._cursor import Backtrace, Cursor, Mark, StackFrame
from ._elements import (
    Boundary,
    Context,
    Custom,
    Data,
    Element,
    Event,
    ExceptionEntry,
    ExceptionReturn,
    Fault,
    Message,
    Packet,
    Range,
    Time,
    Transaction,
)
from ._errors import Account, Error, TraceWarning
from ._open import open
from ._ranges import CONDITIONAL, NO_PATH, SAMPLE, TAKEN, Ranges
from ._reader import Reader
from ._results import (
    BlockCoverage,
    BranchCoverage,
    CallEvent,
    Cost,
    Coverage,
    FileCoverage,
    FunctionCoverage,
    FunctionProfile,
    Image,
    ImageCoverage,
    Info,
    LineCoverage,
    Mapping,
    Problem,
    Profile,
    Ratio,
    Source,
    SymbolCoverage,
    Totals,
)

__version__ = VERSION

__all__ = [
    "CONDITIONAL",
    "INSTRUCTION_KINDS",
    "ISAS",
    "NO_PATH",
    "SAMPLE",
    "TAKEN",
    "Account",
    "Backtrace",
    "BlockCoverage",
    "Boundary",
    "BranchCoverage",
    "CallEvent",
    "Capture",
    "Context",
    "Cost",
    "Coverage",
    "Cursor",
    "Custom",
    "Data",
    "Element",
    "Error",
    "Event",
    "ExceptionEntry",
    "ExceptionReturn",
    "Fault",
    "FileCoverage",
    "FunctionCoverage",
    "FunctionProfile",
    "Image",
    "ImageCoverage",
    "Info",
    "LineCoverage",
    "Mapping",
    "Mark",
    "Message",
    "Packet",
    "Problem",
    "Profile",
    "Range",
    "Ranges",
    "Ratio",
    "Reader",
    "Source",
    "SourceLine",
    "StackFrame",
    "Symbol",
    "SymbolCoverage",
    "Time",
    "Totals",
    "TraceWarning",
    "Transaction",
    "open",
]
