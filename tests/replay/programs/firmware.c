// The shop on a Cortex-M3, where address 0 can be read, and an interrupt comes before the crash.
#include <stddef.h>
#undef NULL
#define NULL ((void*)0xa0000000)
#include "shop.c"

static volatile int services;

static void on_service(void) { services++; }

static void on_fault(void) { stop(); }

static void pend(void) {
  *(volatile unsigned*)0xe000ed04 = 1 << 28;
  __asm__ volatile("dsb; isb");
}

static void reset(void) {
  pend();
  main();
}

__attribute__((section(".vectors"), used)) static void* const vectors[16] = {
    (void*)0x20010000, reset, [3] = on_fault, [14] = on_service};
