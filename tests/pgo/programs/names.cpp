volatile int sink;

namespace shapes {
__attribute__((noinline)) int area(int side) { return sink = side * side; }
__attribute__((noinline)) int area(int width, int height) { return sink = width * height; }

struct Circle {
  __attribute__((noinline)) int perimeter() const { return sink = 6 * radius; }
  int radius;
};

template <typename T>
__attribute__((noinline)) T larger(T a, T b) {
  sink = 1;
  return a > b ? a : b;
}
}  // namespace shapes

static inline __attribute__((always_inline)) void folded_in() { sink = 77; }

void never_called() { sink = 5; }

int main() {
  shapes::area(sink);
  shapes::area(sink, 2);
  shapes::Circle{sink}.perimeter();
  shapes::larger<int>(sink, 3);
  folded_in();
}
