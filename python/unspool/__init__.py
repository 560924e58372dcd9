"""Turns processor execution traces back into what ran.

with unspool.open("samples/queens") as capture:
    print(sum(int(ranges.count.sum()) for ranges in capture.ranges()))
"""

from importlib import import_module
from typing import TYPE_CHECKING

from ._capture import Capture, SourceLine, Symbol
from ._core import INSTRUCTION_KINDS, ISAS, VERSION
from ._errors import Account, Error, TraceWarning
from ._open import open
from ._ranges import CONDITIONAL, NO_PATH, SAMPLE, TAKEN, Ranges
from ._reader import Reader

if TYPE_CHECKING:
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
else:
    # These classes are slow to make, so they wait until one is named.
    def __getattr__(name: str) -> object:
        if name in __all__:
            for module in ("._elements", "._cursor", "._results"):
                if found := getattr(import_module(module, __name__), name, None):
                    globals()[name] = found
                    return found
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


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
