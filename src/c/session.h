#pragma once

#include <array>
#include <atomic>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

#include "unspool/capture.h"
#include "unspool/stream_decoder.h"
#include "unspool/unspool.h"

namespace unspool::c {

// The caller's program is wrong, whatever its input holds.
class Misuse : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

// What a handle stands for. It has one of the first three.
struct Object {
  std::optional<Capture> capture;
  std::optional<Reader> reader;
  std::optional<StreamDecoder> decoder;
  unspool_handle owner = 0;      // a reader's capture
  bool counting = false;         // of a decoder
  bool broken = false;           // a reader that has thrown
  std::optional<Counts> counts;  // the latest
};

template <typename T>
T& needed(T* pointer) {
  if (pointer == nullptr) throw Misuse("a pointer is null");
  return *pointer;
}

}  // namespace unspool::c

// A handle is a key and not a pointer, so that one which is closed can be told from one in use.
struct unspool_session {
  using Object = unspool::c::Object;

  unspool_session();

  unspool_handle add(Object object);
  void close(unspool_handle handle);
  // These throw Misuse.
  Object& find(unspool_handle handle);
  const unspool::Capture& capture(unspool_handle handle);
  unspool::StreamDecoder& decoder(unspool_handle handle);
  const unspool::Code& code(unspool_handle handle);

  // A terminated copy, until the next one.
  const char* keep(std::string_view text) { return (kept = text).c_str(); }
  // Of the exception that is being handled.
  unspool_status fail() noexcept;

  std::map<unspool_handle, Object> objects;
  unspool_handle latest;
  std::string kept;
  std::array<char, 2048> message{};  // not a string: there may be no memory for one
  std::atomic<bool> busy = false;
};

namespace unspool::c {

// The body of every call. `action` returns whether there was anything to give, or nothing.
template <typename Action>
unspool_status call(unspool_session* session, Action action) noexcept {
  if (session == nullptr || session->busy.exchange(true, std::memory_order_acquire))
    return UNSPOOL_MISUSE;
  unspool_status status = UNSPOOL_OK;
  try {
    if constexpr (std::is_void_v<decltype(action())>) {
      action();
    } else if (!action()) {
      status = UNSPOOL_END;
    }
  } catch (...) {
    status = session->fail();
  }
  session->busy.store(false, std::memory_order_release);
  return status;
}

}  // namespace unspool::c
