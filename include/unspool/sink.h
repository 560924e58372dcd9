#pragma once

#include <cstddef>
#include <cstring>
#include <functional>
#include <string_view>
#include <vector>

namespace [[gnu::visibility("default")]] unspool {

// Where a writer's bytes go: a buffer that is handed to `drain` when it is full, and by flush().
// Writers keep no finished output of their own, so flush() shows all that they have said.
class Sink {
 public:
  explicit Sink(std::function<void(std::string_view)> drain);
  Sink(const Sink&) = delete;
  Sink& operator=(const Sink&) = delete;

  void write(std::string_view bytes) {
    if (bytes.empty()) return;
    std::memcpy(reserve(bytes.size()), bytes.data(), bytes.size());
    next_ += bytes.size();
  }
  // Room for `size` bytes. Those before the pointer then given to commit() count as written.
  [[nodiscard]] char* reserve(size_t size) {
    if (static_cast<size_t>(limit_ - next_) < size) [[unlikely]]
      make_room(size);
    return next_;
  }
  void commit(char* end) { next_ = end; }
  // The destructor does not call it, since `drain` may throw.
  void flush();

 private:
  void make_room(size_t size);

  std::function<void(std::string_view)> drain_;
  std::vector<char> buffer_;
  char* next_ = nullptr;
  char* limit_ = nullptr;
};

}  // namespace unspool
