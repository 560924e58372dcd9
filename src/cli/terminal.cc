#include "cli/terminal.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "unspool/text.h"

namespace unspool::cli {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kEraseLine = "\r\33[K";

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

bool takes_escapes(int descriptor) {
  return isatty(descriptor) != 0 && environment("TERM") != "dumb";
}

}  // namespace

bool use_colour(ColourChoice choice, int descriptor) {
  if (choice != ColourChoice::kAuto) return choice == ColourChoice::kAlways;
  return takes_escapes(descriptor) && environment("NO_COLOR").empty();
}

void write_to_stderr(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); }

void say(std::string_view text) { write_to_stderr("unspool: " + printable(text) + "\n"); }

void warn_of(std::span<const Problem> problems) {
  constexpr size_t kShown = 5;
  for (const Problem& problem : problems.first(std::min(problems.size(), kShown)))
    say("warning: " + problem.message());
  if (problems.size() > kShown) say(fmt::format("warning: and {} more", problems.size() - kShown));
}

Progress::Progress() : enabled_(takes_escapes(STDERR_FILENO)), next_draw_(start_ + 500ms) {}

void Progress::update(uint64_t done, uint64_t total) {
  if (!enabled_ || done == 0 || total == 0) return;
  const Clock::time_point now = Clock::now();
  if (now < next_draw_) return;
  next_draw_ = now + 100ms;
  drawn_ = true;
  constexpr size_t kBarWidth = 30;
  const double share = std::min(1.0, static_cast<double>(done) / static_cast<double>(total));
  const double seconds = std::chrono::duration<double>(now - start_).count();
  const std::string bar(static_cast<size_t>(share * kBarWidth), '#');
  write_to_stderr(fmt::format("{}decoding [{:<{}}] {:3.0f}%, {:.0f} s to go", kEraseLine, bar,
                              kBarWidth, 100 * share, seconds / share - seconds));
}

void Progress::stop() {
  if (drawn_) write_to_stderr(kEraseLine);
  enabled_ = drawn_ = false;
}

}  // namespace unspool::cli
