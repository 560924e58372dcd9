#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/buffer.h"
#include "unspool/error.h"

namespace unspool::live {

using Clock = std::chrono::steady_clock;

// Bytes that can be read only once and in order: a pipe's or a socket's.
class Channel {
 public:
  // Whether `name` is "-", "unix:PATH", "tcp:HOST:PORT", "listen:PATH" or a FIFO.
  [[nodiscard]] static bool is_one(const std::string& name);
  [[nodiscard]] static bool is_socket(const std::string& name);
  // Once `stop` is set, the bytes end. Throws Error.
  static std::unique_ptr<Channel> open(const std::string& name, const std::atomic<bool>* stop);

  Channel(std::string name, int descriptor, const std::atomic<bool>* stop)
      : name_(std::move(name)), descriptor_(descriptor), stop_(stop) {}
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel();

  // Appends at most `most` bytes, as soon as there are any. False if the deadline or the end came
  // first.
  bool read(std::vector<uint8_t>& to, size_t most,
            Clock::time_point deadline = Clock::time_point::max());
  // `head` and all that is still to come, kept in a temporary file. Throws Error.
  Buffer read_whole(std::vector<uint8_t> head);

  [[nodiscard]] bool ended() const { return ended_; }
  // If that is why it ended.
  [[nodiscard]] const std::optional<Problem>& failure() const { return failure_; }

 private:
  std::string name_;
  int descriptor_;
  const std::atomic<bool>* stop_;
  bool ended_ = false;
  std::optional<Problem> failure_;
};

}  // namespace unspool::live
