#pragma once

#include <stdexcept>
#include <string>

namespace [[gnu::visibility("default")]] unspool {

// Something wrong with an input, in words for the person who supplied it.
struct Problem {
  std::string place;  // a file, with a line or an offset where there is one
  std::string cause;
  std::string remedy;

  // "place: cause; remedy", with control characters made harmless.
  [[nodiscard]] std::string message() const;
  bool operator==(const Problem&) const = default;
};

// Thrown when an input cannot be used at all. Damage inside a trace is a Fault element instead.
class Error : public std::runtime_error {
 public:
  explicit Error(Problem problem);
  [[nodiscard]] const Problem& problem() const { return problem_; }

 private:
  Problem problem_;
};

}  // namespace unspool
