// Recursion, mutual recursion, calls through a pointer, a tail call, and one call that is slow.
#include <stdlib.h>

#define KEEP __attribute__((noipa))

static volatile unsigned sink;

KEEP void spin(unsigned turns) {
  for (unsigned i = 0; i < turns; ++i) sink += i;  // hot
}

KEEP unsigned fib(unsigned n) {
  if (n < 2) return n;
  sink = fib(n - 1);
  return sink + fib(n - 2) * sink;
}

unsigned odd(unsigned n);
KEEP unsigned even(unsigned n) { return n == 0 ? 1 : odd(n - 1) ^ sink; }
KEEP unsigned odd(unsigned n) { return n == 0 ? 0 : even(n - 1) ^ sink; }

KEEP int compare(const void* a, const void* b) { return *(const int*)a - *(const int*)b; }

KEEP void pass_on(unsigned turns) { spin(turns); }

int main(int count, char** arguments) {
  int numbers[50];
  for (unsigned i = 0; i < 50; ++i) {
    numbers[i] = i * 37 % 50;
    spin(i == 30 ? 1000 : 3);  // calls
  }
  qsort(numbers, 50, sizeof *numbers, compare);
  pass_on(5);
  sink = fib(count > 1 ? atoi(arguments[1]) : 12);
  sink = even(41);
  return 0;
}
