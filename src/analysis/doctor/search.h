// Finds the protocols and settings under which one source's bytes decode.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/doctor/reading.h"
#include "analysis/doctor/sample.h"
#include "protocol/registry.h"

namespace unspool::doctor {

struct Guess {
  const ProtocolType* type = nullptr;
  SettingValues settings;

  bool operator==(const Guess&) const = default;
};

struct Contender {
  Guess guess;
  Reading reading;
  // Question::subject of those with another answer that does as well, and gives another path.
  std::vector<std::string> undecided;
};

class Search {
 public:
  // The protocol and the settings in `options` win wherever they do as well as any. Throws Error.
  Search(const std::string& file, const OpenOptions& options);

  // The best guess for each protocol that the bytes could be, the best first.
  std::vector<Contender> contenders(const Stream& stream);
  // Nothing if the bytes could not be that.
  std::optional<Reading> read(const Stream& stream, const Guess& guess);

 private:
  class Climb;

  // Null if the protocol refuses the settings.
  [[nodiscard]] std::shared_ptr<const Protocol> make(const Guess& guess) const;
  [[nodiscard]] SettingValues given_for(const ProtocolType& type) const;

  OpenOptions options_;
  Settings of_images_;
  CodeMap code_;
  Judge judge_{code_};
};

}  // namespace unspool::doctor
