"""What the tests share. ctest sets the environment."""

import json
import os
import subprocess
import unittest
import warnings
from pathlib import Path
from typing import Any

import unspool

ROOT = Path(__file__).resolve().parents[2]
QUEENS = ROOT / "samples/queens"
QUEENS_INSTRUCTIONS = 38330


def command(*arguments: object) -> bytes:
    """Its output. With no code to walk its status is 1, though it lists what it can."""
    line = [os.environ["UNSPOOL"], *map(str, arguments)]
    done = subprocess.run(line, capture_output=True, check=False)
    assert done.returncode in (0, 1) and done.stdout, done.stderr
    return done.stdout


def json_lines(*arguments: object) -> list[dict[str, Any]]:
    return [json.loads(line) for line in command(*arguments, "--format", "jsonl").splitlines()]


def instructions(capture: unspool.Capture) -> int:
    return sum(int(ranges.count.sum()) for ranges in capture.ranges())


class Case(unittest.TestCase):
    def setUp(self) -> None:
        self.enterContext(warnings.catch_warnings())
        warnings.simplefilter("error")
        self.queens = self.enterContext(unspool.open(QUEENS))

    def corpus(self, name: str) -> Path:
        """Its captures have gaps, which are then no longer errors."""
        folder = Path(os.environ["UNSPOOL_CORPUS"])
        if not folder.exists():
            self.assertEqual(os.environ["UNSPOOL_REQUIRE_CORPUS"], "0", "the corpus is absent")
            self.skipTest(f"no corpus at {folder}")
        warnings.simplefilter("ignore", unspool.TraceWarning)
        return folder / name
