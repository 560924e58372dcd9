#include <stdio.h>

extern volatile int sink;
void work(int n);

int main(void) {
  for (int i = 0; i < 7; ++i) work(1000);
  printf("%d\n", sink);
  return 0;
}
