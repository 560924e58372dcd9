// The tests know how often each line runs, by its distance from the function's first.
volatile int sink;

// Moves the code off the first page, where lld puts constants before it.
const char padding[0x3456] = {1};

__attribute__((noinline)) static void rare(void) { sink += 3; }
__attribute__((noinline)) static void often(void) { sink += 1; }
static void (*volatile table[2])(void) = {often, rare};

__attribute__((noinline)) void work(int n) {
  for (int i = 0; i < n; ++i) {
    if (i % 10 == 0) {
      rare();
    } else {
      sink ^= i;
    }
    table[i % 4 == 0]();
    sink -= 2;
  }
}

void unused(void) { sink = 0; }
