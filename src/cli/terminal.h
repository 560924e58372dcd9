// What the command says on standard error.
#pragma once

#include <chrono>
#include <cstdint>
#include <span>
#include <string_view>

#include "unspool/error.h"

namespace unspool::cli {

enum class ColourChoice { kAuto, kAlways, kNever };

[[nodiscard]] bool use_colour(ColourChoice choice, int descriptor);

void write_to_stderr(std::string_view text);
// One line, after the program's name. The text is made printable.
void say(std::string_view text);
// The first few, and how many more there are.
void warn_of(std::span<const Problem> problems);

// A line that is redrawn in place, if standard error is a terminal and the run is a long one.
class Progress {
 public:
  Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { stop(); }

  void update(uint64_t done, uint64_t total);
  // Erases the line, for good.
  void stop();

 private:
  using Clock = std::chrono::steady_clock;

  bool enabled_;
  bool drawn_ = false;
  Clock::time_point start_ = Clock::now();
  Clock::time_point next_draw_;
};

}  // namespace unspool::cli
