// What an exception's name says of it. Each protocol names them in its architecture's words.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace unspool {

[[nodiscard]] inline bool is_signal(std::string_view exception) {
  return exception.starts_with("SIG");
}

// Whether the program did something that it cannot.
[[nodiscard]] inline bool is_crash(std::string_view exception) {
  constexpr std::array kWords = {"fault",  "abort",      "MemManage", "lockup", "undefined",
                                 "align",  "protection", "opcode",    "divide", "SIGSEGV",
                                 "SIGBUS", "SIGILL",     "SIGFPE",    "SIGABRT"};
  if (exception.starts_with("transaction")) return false;
  return std::ranges::any_of(kWords, [exception](std::string_view word) {
    const auto same = [](char a, char b) { return (a | ' ') == (b | ' '); };
    return !std::ranges::search(exception, word, same).empty();
  });
}

}  // namespace unspool
