"""What sum_ranges.cc does, with NumPy: sum_ranges.py THREADS INPUT [--elf FILE]"""

import sys

import unspool

capture = unspool.open(sys.argv[2], elf=sys.argv[4:])
print(sum(int(ranges.count.sum()) for ranges in capture.ranges(threads=int(sys.argv[1]))))
