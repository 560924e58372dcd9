"""The module's answers, against the command's and what is known of the sample."""

import dataclasses
import gc
import json
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from support import QUEENS, QUEENS_INSTRUCTIONS, ROOT, Case, command, instructions, json_lines

import unspool

# Between them: several sources, faults, data trace, messages, events, transactions and threads.
CAPTURES = (
    "coresight/ete-ite-instr",
    "coresight/event_test",
    "coresight/itm_only_raw",
    "coresight/stm-issue-27",
    "coresight/tme_simple",
    "coresight/Snowball",
    "intel-pt/lldb-two-cores",
)
COLUMNS = ("start", "end", "count", "isa", "last", "last_size", "flags", "source", "space")
IS_SAFE = 0x40015C


class Results(Case):
    def assert_holds(self, ours: Any, theirs: Any, ignored: Iterable[str] = ()) -> None:
        """Every member of the JSON is in `ours`, whose other fields are unset."""
        if dataclasses.is_dataclass(ours):
            names = {field.name for field in dataclasses.fields(ours)} | theirs.keys()
            for name in names.difference(ignored):
                if name in theirs:
                    self.assert_holds(getattr(ours, name), theirs[name], ignored)
                elif getattr(ours, name) not in (None, b"", "") and name != "samples":
                    self.assertIs(getattr(ours, name), False, name)
        elif isinstance(ours, dict):
            self.assertEqual(list(ours), list(theirs))
            self.assert_holds(list(ours.values()), list(theirs.values()))
        elif isinstance(ours, list):
            self.assertEqual(len(ours), len(theirs))
            for pair in zip(ours, theirs):
                self.assert_holds(*pair, ignored)
        elif isinstance(ours, bytes):
            self.assertIn(theirs, (ours.hex(), ours.decode(errors="replace")))
        elif ours != theirs:
            self.assertEqual(hex(ours) if isinstance(ours, int) else ours, theirs)

    def assert_lists(self, capture: unspool.Capture, ours: Iterable[Any], *line: object) -> None:
        names = [source.name for source in capture.sources]
        theirs = [each | {"source": names.index(each["source"])} for each in json_lines(*line)]
        ignored = ["version", "space", "remedy", "image"] + ["function"] * (line[0] != "calls")
        self.assert_holds(list(ours), theirs, ignored)

    def test_the_samples_elements_and_packets(self) -> None:
        self.assert_lists(self.queens, self.queens.elements(), "decode", QUEENS)
        self.assert_lists(self.queens, self.queens.packets(), "packets", QUEENS)
        self.assertNotIn("time", {each.kind for each in self.queens.elements(time=False)})

    def test_the_elements_of_other_protocols(self) -> None:
        for name in CAPTURES:
            with self.subTest(name), unspool.open(path := self.corpus(name)) as capture:
                self.assert_lists(capture, capture.elements(), "decode", path)

    def test_arrays_hold_what_elements_do(self) -> None:
        self.assert_arrays_are_elements(self.queens)
        for name in ("coresight/TC2", "coresight/q_elem", "coresight/itm_only_raw"):
            self.assert_arrays_are_elements(unspool.open(self.corpus(name)))

    def assert_arrays_are_elements(self, capture: unspool.Capture) -> None:
        expected = [
            (e.start, e.end, e.count, unspool.ISAS.index(e.isa))
            + (unspool.INSTRUCTION_KINDS.index(e.last), e.last_size)
            + (e.conditional | e.taken << 1 | e.no_path << 2 | e.sample << 3, e.source, e.space)
            for e in capture.elements(time=False)
            if isinstance(e, unspool.Range)
        ]
        for size in (7, 1000, len(expected), 100_000):
            arrays = list(capture.ranges(size=size))
            self.assertTrue(all(0 < len(array) <= size for array in arrays))
            columns = [np.concatenate([getattr(a, f) for a in arrays]).tolist() for f in COLUMNS]
            self.assertTrue(list(zip(*columns)) == expected, size)

    def test_arrays_outlive_everything_else(self) -> None:
        with unspool.open(QUEENS) as capture:
            arrays = [(each.start, each.end, each.count) for each in capture.ranges(size=500)]
        del capture
        gc.collect()
        self.assertEqual(instructions(self.queens), QUEENS_INSTRUCTIONS)
        text = "".join(f"{a:x} {b:x} {n}\n" for columns in arrays for a, b, n in zip(*columns))
        self.assertEqual(text.encode(), command("decode", QUEENS, "--format", "ranges"))

    def test_arrays_are_not_copies(self) -> None:
        ranges = next(self.queens.ranges())
        for name in COLUMNS[:-2]:
            self.assertTrue(np.shares_memory(getattr(ranges, name), ranges._block), name)

    def test_classes_are_made_when_they_are_named(self) -> None:
        script = """
import sys, unspool
list(unspool.open(sys.argv[1]).ranges())
print({"unspool._cursor", "unspool._elements", "unspool._results"} & sys.modules.keys())
from unspool import *
print(set(unspool.__all__) - set(dir(unspool)), Mapping.__module__, hasattr(unspool, "from_json"))
"""
        output = subprocess.check_output([sys.executable, "-c", script, QUEENS], text=True)
        self.assertEqual(output, "set()\nset() unspool._results False\n")

    def test_info(self) -> None:
        theirs = json.loads(command("info", QUEENS, "--format", "json"))
        self.assert_holds(self.queens.info, theirs, ["version"])

    def test_profile(self) -> None:
        ignored = ["version", "losses", "images", "threads", "timed_instructions"]
        for flags in ("", "--inclusive"):
            ours = self.queens.profile(inclusive=bool(flags))
            theirs = json.loads(command("profile", QUEENS, "--format", "json", *flags.split()))
            self.assert_holds(ours, theirs, ignored)
        self.assertEqual(ours.instructions, QUEENS_INSTRUCTIONS)
        # The puzzle has four solutions.
        self.assertEqual({f.name: f.calls for f in ours.functions}["print_board"], 4)

    def test_coverage(self) -> None:
        theirs = json.loads(command("coverage", QUEENS, "--format", "json"))
        self.assert_holds(self.queens.coverage(), theirs, ["version"])
        ours = self.queens.coverage(unspool.open(QUEENS), exclude="queens.c:25-30")
        line = ("coverage", QUEENS, QUEENS, "--exclude", "queens.c:25-30", "--format", "json")
        self.assert_holds(ours, json.loads(command(*line)), ["version"])
        with self.assertWarnsRegex(unspool.TraceWarning, "kings"):
            self.queens.coverage(exclude="kings.c")
        with self.assertRaisesRegex(unspool.Error, "excluded"):
            self.queens.coverage(exclude=Path("queens.c"))

    def test_calls(self) -> None:
        self.assert_lists(self.queens, self.queens.calls(), "calls", QUEENS)
        ours = self.queens.calls("print_*", depth=2, inlined=True)
        flags = ("--function", "print_*", "--depth", 2, "--inlined")
        self.assert_lists(self.queens, ours, "calls", QUEENS, *flags)
        with self.assertRaisesRegex(unspool.Error, "no calls of castle"):
            next(self.queens.calls("castle"))

    def test_code(self) -> None:
        self.assertEqual(
            self.queens.symbol(IS_SAFE + 8),
            unspool.Symbol("is_safe", "is_safe", IS_SAFE, 0x4001C0, 0),
        )
        self.assertIsNone(self.queens.symbol(8))
        lines = self.queens.lines(0x400198)
        self.assertEqual([(f.function, f.line) for f in lines], [("distance", 15), ("is_safe", 19)])
        self.assertEqual(self.queens.disassemble(0x4001A4, "a64"), "ret")

    def test_bare_trace(self) -> None:
        trace, program = QUEENS / "trace.bin", QUEENS / "queens"
        ways: list[dict[str, Any]] = [
            {"elf": program},
            {"elf": (program, 0x400000), "framing": "memory", "trace_id": 16},
            {"elf": [(bytes(program), np.uint64(0x400000))], "settings": {"TRCTRACEIDR": 16}},
            {"raw": (str(program), 0x400000)},
        ]
        for way in ways:
            capture = unspool.open(trace, protocol="etm4", **way)
            self.assertEqual(instructions(capture), QUEENS_INSTRUCTIONS, way)

    def test_windows(self) -> None:
        start, end = 20015998345000, 20015998365000
        windows: list[tuple[dict[str, Any], str]] = [
            ({"last": 100}, "--last 100"),
            ({"instructions": (1001, 1234)}, "--from 1001 --to 1234"),
            ({"instructions": (None, 5)}, "--to 5"),
            ({"time": (start, f"{end}.5")}, f"--time {start},{end}.5"),
        ]
        for options, flags in windows:
            capture = unspool.open(QUEENS, **options)
            self.assert_lists(capture, capture.elements(), "decode", QUEENS, *flags.split())

    def test_the_cursor_visits_what_the_command_lists(self) -> None:
        listed = np.frombuffer(command("decode", QUEENS, "--format", "addresses"), "<u8").tolist()
        ranges = [each for each in self.queens.elements() if isinstance(each, unspool.Range)]
        self.assertTrue([at for each in ranges for at in self.queens.addresses(each)] == listed)

        cursor = self.queens.cursor()
        self.assertEqual((cursor.address, cursor.element), (listed[0], ranges[0]))
        self.assertEqual(cursor.move(-1), 0)
        self.assertTrue(cursor.to_number(20000))
        mark = cursor.mark()
        self.assertEqual((cursor.move(-777), cursor.number()), (777, 19223))
        self.assertEqual(cursor.address, listed[19223])
        self.assertLess(cursor.mark(), mark)
        self.assertEqual(cursor.move(10**9), len(listed) - 1 - 19223)
        self.assertEqual((cursor.at_end, cursor.element, cursor.address), (True, None, None))
        for address in reversed(listed[-300:]):
            self.assertEqual((cursor.move(-1), cursor.address), (1, address))
        cursor.to(mark)
        self.assertEqual((cursor.address, cursor.context.width), (listed[20000], 64))

        times = [e.value for e in self.queens.elements() if isinstance(e, unspool.Time) and e.value]
        self.assertTrue(cursor.to_time(times[3]))
        self.assertEqual(cursor.timestamp, times[3])
        self.assertFalse(cursor.to_number(len(listed)))

        cursor.to_number(listed.index(0x40010C))
        stack = cursor.backtrace()
        names = [frame.function for frame in stack.frames]
        self.assertEqual(names, ["print_board", *["solve"] * 7, "_start"])
        self.assertTrue(stack.complete)

    def test_the_example(self) -> None:
        taken = sum(
            e["kind"] == "range" and e["conditional"] and e["taken"]
            for e in json_lines("decode", QUEENS)
        )
        line = [sys.executable, str(ROOT / "examples/hottest.py"), str(QUEENS)]
        lines = subprocess.check_output(line, text=True).splitlines()
        self.assertEqual(lines[0], f"38330 instructions, {taken} conditional branches taken")
        self.assertEqual(lines[1].split(), ["26370", "is_safe"])
        self.assertRegex(lines[-1], r"end: .*solve < _start$")

    def test_the_manuals_code(self) -> None:
        blocks = (ROOT / "docs/python.md").read_text().split("```python\n")[1:]
        self.assertTrue(blocks)
        code = "".join(block.split("```")[0] for block in blocks)
        output = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True)
        self.assertIn("38330\n", output)
