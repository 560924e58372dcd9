"""One pass over a capture."""

import threading
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Self, TypeVar

from . import _core
from ._errors import Account, checked_threads, nothing_decoded, warn_of_gaps
from ._handle import Handle
from ._waiting import patiently

T = TypeVar("T")


class Reader(Iterator[T]):
    """An iterator that decodes as it goes. Threads that share one take turns."""

    def __init__(
        self,
        handle: Handle,
        take: Callable[[_core.Intake], Sequence[T]],
        *,
        threads: int | None,
        time: bool,
        packets: bool = False,
        subject: str | None = None,
    ) -> None:
        """`subject` names the items if faults are not among them."""
        self._handle = handle
        self._take = take
        self._subject = subject
        self._stop = _core.Stop()
        start = partial(
            _core.Intake, handle.core(), self._stop, checked_threads(threads), time, packets
        )
        self._intake: _core.Intake | None = patiently(start, self._stop.set)
        self._lock = threading.RLock()
        self._ready: list[T] = []  # the next one is last
        self._answered = False
        self._account = Account(0, 0, "")
        self._refusal = ""

    def __next__(self) -> T:
        with self._lock:
            self._handle.core()
            while not self._ready:
                self._read_on()
            return self._ready.pop()

    @property
    def account(self) -> Account:
        """What has been lost in all that is decoded so far."""
        with self._lock:
            return Account(*self._intake.account()) if self._intake else self._account

    def close(self) -> None:
        """Ends its threads and frees its memory, as dropping it does."""
        self._stop.set()
        with self._lock:
            self._account = self.account
            self._intake = None
            self._ready = []
            self._refusal = "the reader is closed"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _read_on(self) -> None:
        intake = self._intake
        if intake is None:
            if self._refusal:
                raise ValueError(self._refusal)
            raise StopIteration
        if intake.done():
            self._finish()
            return
        # Going on after an exception could leave items out, so one leaves it in this state.
        self._refusal = "the reader was interrupted or has failed; make a new one"
        self._intake = None
        if self._answered and not self._handle.filtered:
            items = self._take(intake)
        else:
            items = patiently(partial(self._take, intake), self._stop.set)
        self._ready = list(reversed(items))
        self._answered |= bool(items)
        self._intake = intake
        self._refusal = ""

    def _finish(self) -> None:
        self._account = self.account
        self._intake = None
        if self._subject is not None:
            if not self._answered:
                raise nothing_decoded(self._handle.path, self._subject, self._account)
            warn_of_gaps(self._account, stacklevel=4)
