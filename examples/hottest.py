"""Says what ran most in a trace, and what ran last.

python3 examples/hottest.py samples/queens
"""

import sys

import numpy as np

import unspool


def main(path: str, *elfs: str) -> None:
    with unspool.open(path, elf=elfs) as capture:
        instructions = taken = 0
        for ranges in capture.ranges():
            instructions += int(ranges.count.sum())
            both = unspool.CONDITIONAL | unspool.TAKEN
            taken += np.count_nonzero((ranges.flags & both) == both)
        print(f"{instructions} instructions, {taken} conditional branches taken")

        for function in capture.profile().functions[:3]:
            print(f"{function.instructions:>10}  {function.name}")

        cursor = capture.cursor()
        cursor.to_end()
        cursor.move(-20)
        stack = [frame.function for frame in cursor.backtrace().frames]
        print("20 instructions before the end:", " < ".join(stack))


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit("usage: hottest.py INPUT [ELF...]")
    try:
        main(*sys.argv[1:])
    except unspool.Error as error:
        sys.exit(str(error))
