// Leaves functions in unusual ways, calls and is called by a library, and starts a thread.
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>

static jmp_buf escape;
static volatile int sink;

static inline __attribute__((always_inline)) void touch(int value) {
  sink = value;  // inlined
}

static void leap(void) { longjmp(escape, 1); }

static void survive(void) {
  if (setjmp(escape) == 0) leap();
}

static void on_signal(int number) {
  touch(number);  // in the handler
}

static int compare(const void* a, const void* b) { return *(const int*)a - *(const int*)b; }

static void* worker(void* unused) {
  sink = 2;  // in the thread
  return unused;
}

int main(void) {
  int numbers[] = {3, 1, 2};
  signal(SIGUSR1, on_signal);
  survive();
  raise(SIGUSR1);
  qsort(numbers, 3, sizeof numbers[0], compare);
  pthread_t thread;
  pthread_create(&thread, NULL, worker, NULL);
  return pthread_join(thread, NULL);
}
