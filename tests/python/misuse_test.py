"""Bad input, mistakes, threads and signals."""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from unittest import mock

from support import QUEENS, QUEENS_INSTRUCTIONS, Case, instructions

import unspool
from unspool import _core

Ask = Callable[[], object]

TRACE = (QUEENS / "trace.bin").read_bytes()
BARE: dict[str, Any] = {"protocol": "etm4", "elf": QUEENS / "queens"}


class Misuse(Case):
    def setUp(self) -> None:
        super().setUp()
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def file_of(self, trace: bytes, name: str = "trace.bin") -> Path:
        (self.folder / name).write_bytes(trace)
        return self.folder / name

    def test_an_error_has_place_cause_and_remedy(self) -> None:
        path = self.folder / "no\x1bsuch"
        with self.assertRaises(unspool.Error) as caught:
            unspool.open(path)
        for error in (caught.exception, pickle.loads(pickle.dumps(caught.exception))):
            self.assertEqual(error.place, str(path))
            self.assertTrue(error.cause and error.remedy)
            self.assertEqual(
                str(error), rf"{self.folder}/no\x1bsuch: {error.cause}; {error.remedy}"
            )

    def test_a_path_that_is_not_utf8(self) -> None:
        path = self.file_of(TRACE, os.fsdecode(b"caf\xe9"))
        self.assertEqual(unspool.open(path, **BARE).profile().instructions, QUEENS_INSTRUCTIONS)
        self.assertRaises(unspool.Error, unspool.open, f"{path}.absent")

    def test_no_result_is_silently_empty(self) -> None:
        capture = unspool.open(QUEENS / "trace.bin", protocol="etm4")
        asks: list[Ask] = [capture.profile, capture.ranges().__next__]
        for ask in asks:
            self.assertRaisesRegex(unspool.Error, "could be decoded.*0x400", ask)
        with self.assertWarns(unspool.TraceWarning):
            self.assertRaisesRegex(unspool.Error, "no ELF file", capture.coverage)

    def test_coverage_of_chained_blocks_is_refused(self) -> None:
        ledger = self.corpus("etrace/ledger-aarch64")
        trace = bytearray((ledger / "ledger.etrace").read_bytes())
        trace[8] = 1
        chained = unspool.open(self.file_of(bytes(trace), "run"), elf=ledger / "ledger.elf")
        self.assertRaisesRegex(unspool.Error, "/run: .*nochain", self.queens.coverage, chained)

    def test_gaps_are_warned_of(self) -> None:
        capture = unspool.open(self.file_of(TRACE[:3008] + TRACE[3200:]), **BARE)
        reader = capture.elements()
        faults = [each for each in reader if isinstance(each, unspool.Fault)]
        self.assertTrue(faults[0].text and faults[0].remedy)
        self.assertEqual(reader.account.faults, len(faults))
        asks: list[Ask] = [capture.profile, capture.coverage, lambda: instructions(capture)]
        for ask in asks:
            with self.assertWarns(unspool.TraceWarning) as caught:
                ask()
            self.assertEqual(str(caught.warning), reader.account.text.rstrip())
            self.assertEqual(Path(caught.filename).parent, Path(__file__).parent)

    def test_wrong_arguments(self) -> None:
        wrong: list[dict[str, Any]] = [
            {"last": 0},
            {"last": 1, "instructions": (0, 1)},
            {"instructions": (5, 5)},
            {"time": (2, 1)},
            {"time": ("noon", None)},
            {"time": (float("inf"), None)},
            {"cpu": -1},
            {"raw": QUEENS / "queens"},
            {"elf": "a\0b"},
        ]
        for options in wrong:
            self.assertRaises(ValueError, unspool.open, QUEENS, **options)
        self.assertRaises(TypeError, unspool.open, None)
        self.assertRaises(TypeError, self.queens.coverage, "src")
        self.assertRaises(unspool.Error, unspool.open, QUEENS / "trace.bin", protocol="morse")
        self.assertRaises(ValueError, self.queens.ranges, size=0)
        self.assertRaises(ValueError, self.queens.profile, threads=-1)
        self.assertRaises(ValueError, self.queens.symbol, 0x400264, space=99)
        self.assertRaises(ValueError, self.queens.disassemble, 0x400264, "z80")
        self.assertRaises(IndexError, self.queens.cursor, 1)
        self.assertRaises(ValueError, self.queens.cursor().to, unspool.open(QUEENS).cursor().mark())

    def test_what_is_closed_refuses(self) -> None:
        with self.queens.elements() as closed:
            next(closed)
        self.assertRaisesRegex(ValueError, "reader is closed", next, closed)
        reader, cursor = self.queens.elements(), self.queens.cursor()
        next(reader)
        self.queens.close()
        uses: list[Ask] = [
            *(self.queens.profile, self.queens.coverage, self.queens.ranges, self.queens.cursor),
            *(reader.__next__, cursor.to_end, lambda: cursor.address),
        ]
        for use in uses:
            self.assertRaisesRegex(ValueError, "capture is closed", use)

    def test_readers_and_cursors_keep_their_capture(self) -> None:
        reader, cursor = unspool.open(QUEENS).ranges(), unspool.open(QUEENS).cursor()
        self.assertEqual(sum(int(each.count.sum()) for each in reader), QUEENS_INSTRUCTIONS)
        self.assertEqual(cursor.move(10**6), QUEENS_INSTRUCTIONS - 1)

    def test_threads_share_a_readers_items(self) -> None:
        reader = self.queens.ranges(size=10)
        with ThreadPoolExecutor(4) as pool:
            sums = pool.map(lambda _: sum(int(each.count.sum()) for each in reader), range(4))
        self.assertEqual(sum(sums), QUEENS_INSTRUCTIONS)

    def test_threads_on_one_cursor_are_served_or_refused(self) -> None:
        cursor = self.queens.cursor()

        def step(_: int) -> int:
            try:
                return cursor.move(10)
            except RuntimeError as error:
                self.assertIn("another thread", str(error))
                return 0

        with ThreadPoolExecutor(4) as pool:
            self.assertEqual(sum(pool.map(step, range(2000))), cursor.number())

    def test_other_threads_run_while_it_decodes(self) -> None:
        """With no forced switches, this thread goes on only when the other lets go of the lock."""
        self.addCleanup(sys.setswitchinterval, sys.getswitchinterval())
        capture = unspool.open(self.file_of(TRACE * 3000), **BARE)
        sys.setswitchinterval(1000)
        results: list[unspool.Profile] = []
        thread = threading.Thread(target=lambda: results.append(capture.profile(inclusive=True)))
        thread.start()
        self.assertEqual(results, [])
        capture.close()
        thread.join()
        self.assertEqual(results[0].instructions, 3000 * QUEENS_INSTRUCTIONS)

    def test_ctrl_c_ends_a_wait_for_input(self) -> None:
        pipe = self.folder / "pipe"
        os.mkfifo(pipe)

        def interrupt() -> None:
            self.enterContext(pipe.open("wb"))
            os.kill(os.getpid(), signal.SIGINT)

        self.addCleanup(signal.signal, signal.SIGINT, signal.getsignal(signal.SIGINT))
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Thread(target=interrupt).start()
        self.assertRaises(KeyboardInterrupt, unspool.open, pipe, **BARE)

    def test_abandoned_work_ends(self) -> None:
        stop = _core.Stop()
        stop.set()
        core = self.queens._handle.core()
        for inclusive in (False, True):
            self.assertRaisesRegex(RuntimeError, "interrupted", core.profile, stop, 1, inclusive)

    def test_after_ctrl_c_a_reader_refuses_and_a_cursor_has_not_moved(self) -> None:
        reader, cursor = self.queens.ranges(), self.queens.cursor()
        cursor.move(5)
        with mock.patch.object(threading.Thread, "start", side_effect=KeyboardInterrupt):
            self.assertRaises(KeyboardInterrupt, next, reader)
            self.assertRaises(KeyboardInterrupt, cursor.to_end)
        self.assertRaisesRegex(ValueError, "interrupted", next, reader)
        self.assertEqual(cursor.number(), 5)

    def test_exit_while_daemon_threads_decode(self) -> None:
        script = """
import sys, threading, unspool
capture, started = unspool.open(sys.argv[1]), threading.Semaphore(0)
def spin():
    started.release()
    while True: list(capture.ranges(size=100))
for _ in range(3): threading.Thread(target=spin, daemon=True).start()
for _ in range(3): started.acquire()
"""
        done = subprocess.run(
            [sys.executable, "-c", script, QUEENS], capture_output=True, check=False
        )
        self.assertEqual((done.returncode, done.stderr), (0, b""))
