// Prices a basket, and crashes on an item that is not in the catalogue.
#include <stddef.h>

struct item {
  int code;
  int price;
};

static const struct item catalogue[] = {{1, 250}, {2, 120}, {3, 999}};
int total = 7;

static const struct item* find(int code) {
  for (int i = 0; i < 3; ++i)
    if (catalogue[i].code == code) return &catalogue[i];
  return NULL;
}

static int price_of(const struct item* item) {
  int price = item->price;
  return price;
}

static void add(int code) {
  const struct item* item = find(code);
  total += price_of(item);
}

static int tax(int depth) {
  if (depth == 0) return 1;
  int inner = tax(depth - 1);
  return inner + 1;
}

int main(void) {
  add(1);
  total += tax(3);
  add(3);
  add(4);
  return total;
}
