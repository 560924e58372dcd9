"""Keeps Ctrl-C working during a long call into the library."""

import threading
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def patiently(work: Callable[[], T], abandon: Callable[[], None]) -> T:
    """Returns `work()`. If a signal's handler raises first, it calls `abandon` and passes that on.

    Python runs handlers only in the main thread, and not inside compiled code, so the work is done
    in another.
    """
    if threading.current_thread() is not threading.main_thread():
        return work()
    results: list[T] = []
    failures: list[BaseException] = []
    finished = threading.Event()

    def run() -> None:
        try:
            results.append(work())
        except BaseException as failure:  # noqa: BLE001 - the waiting thread raises it
            failures.append(failure)
        finally:
            finished.set()

    thread = threading.Thread(target=run, name="unspool", daemon=True)
    try:
        thread.start()
        # A signal that another thread takes does not end the wait.
        while not finished.wait(0.1):
            pass
    except BaseException:
        abandon()
        finished.wait(0.3)
        raise
    if failures:
        raise failures.pop()
    return results.pop()
