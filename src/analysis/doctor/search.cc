#include "analysis/doctor/search.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <map>

#include "capture/image_check.h"
#include "capture/raw/setup.h"
#include "capture/stored.h"
#include "protocol/trial.h"

namespace unspool::doctor {
namespace {

constexpr size_t kExcerptBytes = 128 << 10;
constexpr size_t kProbeBytes = 4 << 10;
constexpr size_t kMostExcerpts = 64;
constexpr size_t kRecordSizes = 24;  // a multiple of them all

using Answers = std::vector<unsigned>;
using Excerpts = std::vector<Bytes>;

std::optional<Bytes> from_first_packet(Bytes bytes, const Protocol& protocol,
                                       const Guesswork& guesswork) {
  if (guesswork.needs_sync) {
    const std::optional<size_t> sync = protocol.find_sync({bytes});
    return sync ? std::optional(bytes.subspan(*sync)) : std::nullopt;
  }
  // Memory that was never written is passed over.
  const size_t zeros = as_text(bytes).find_first_not_of('\0');
  if (zeros == std::string_view::npos) return std::nullopt;
  return bytes.subspan(zeros - zeros % kRecordSizes);
}

Excerpts excerpts_of(const Stream& stream, const Protocol& protocol, const Guesswork& guesswork) {
  Excerpts excerpts;
  size_t left = kExcerptBytes;
  for (const Buffer& piece : stream.pieces) {
    if (left == 0 || excerpts.size() == kMostExcerpts) break;
    if (const std::optional<Bytes> bytes = from_first_packet(piece.bytes(), protocol, guesswork)) {
      excerpts.push_back(bytes->first(std::min(bytes->size(), left)));
      left -= excerpts.back().size();
    }
  }
  return excerpts;
}

// Two short stretches, in case the first is damaged.
Excerpts probes_of(const Excerpts& excerpts, const Protocol& protocol) {
  const Bytes longest = std::ranges::max(excerpts, {}, &Bytes::size);
  if (longest.size() <= 2 * kProbeBytes) return {longest};
  Excerpts probes = {longest.first(kProbeBytes)};
  const Bytes rest = longest.subspan(longest.size() / 2 / kRecordSizes * kRecordSizes);
  if (const std::optional<size_t> sync = protocol.find_sync({rest}))
    probes.push_back(rest.subspan(*sync, std::min(kProbeBytes, rest.size() - *sync)));
  return probes;
}

bool is_credible(const Reading& reading, const std::shared_ptr<const Protocol>& protocol,
                 const Excerpts& excerpts) {
  if (reading.signs.likeness == Likeness::kNone) return false;
  if (reading.confirmed_by_code()) return true;
  if (8 * reading.signs.oddities > reading.packets) return false;
  Trial trial(protocol);
  const Bytes longest = std::ranges::max(excerpts, {}, &Bytes::size);
  if (trial.run(longest, true).convincing()) return true;
  // A buffer that did not fill goes on with stale memory.
  return reading.signs.likeness == Likeness::kStrong &&
         Audition().hear(longest, trial).value_or(false);
}

// Counts through every combination of the answers that shape packets. False after the last.
bool next_shape(const std::vector<Question>& questions, Answers& answers) {
  for (size_t i = 0; i < questions.size(); ++i) {
    if (!questions[i].shapes_packets) continue;
    if (++answers[i] < questions[i].answers) return true;
    answers[i] = 0;
  }
  return false;
}

size_t departures(const Answers& answers) {
  return answers.size() - static_cast<size_t>(std::ranges::count(answers, 0U));
}

}  // namespace

// One protocol's search. The answers that shape packets are tried in every combination on short
// probes; then one answer at a time is changed, on all the excerpts, for as long as that helps.
class Search::Climb {
 public:
  Climb(Search& search, const ProtocolType& type, const Guesswork& guesswork, SettingValues fixed)
      : search_(search),
        type_(type),
        guesswork_(guesswork),
        fixed_(std::move(fixed)),
        answers_(guesswork.questions.size()) {}

  std::optional<Contender> run(const Stream& stream) {
    const std::shared_ptr<const Protocol> usual = search_.make(guess(answers_));
    if (usual) excerpts_ = excerpts_of(stream, *usual, guesswork_);
    if (excerpts_.empty() || !find_shape(probes_of(excerpts_, *usual))) return std::nullopt;
    constexpr int kMostRounds = 4;
    for (int round = 0; round < kMostRounds && improve(); ++round) {
    }
    Contender found{guess(answers_), reading(answers_)};
    if (!is_credible(found.reading, search_.make(found.guess), excerpts_)) return std::nullopt;
    for (size_t i = 0; i < answers_.size(); ++i) {
      const auto does_as_well = [&](const Answers& other) {
        return !found.reading.beats(reading(other)) && reading(other).path != found.reading.path;
      };
      if (std::ranges::any_of(neighbours(i), does_as_well))
        found.undecided.emplace_back(guesswork_.questions[i].subject);
    }
    return found;
  }

 private:
  [[nodiscard]] Guess guess(const Answers& answers) const {
    Guess result{&type_, fixed_};
    if (guesswork_.settings != nullptr) result.settings.merge(guesswork_.settings(answers));
    return result;
  }

  Reading read(const Answers& answers, const Excerpts& excerpts) {
    const std::shared_ptr<const Protocol> protocol = search_.make(guess(answers));
    return protocol ? search_.judge_.read(*protocol, guesswork_, excerpts) : Reading();
  }

  const Reading& reading(const Answers& answers) {
    const auto [entry, is_new] = readings_.try_emplace(guess(answers).settings);
    if (is_new) entry->second = read(answers, excerpts_);
    return entry->second;
  }

  // False if the bytes are not like this protocol's under any.
  bool find_shape(const Excerpts& probes) {
    std::vector<Answers> shapes;
    for (Answers answers = answers_; next_shape(guesswork_.questions, answers);)
      shapes.push_back(answers);
    std::ranges::stable_sort(shapes, {}, departures);
    Reading best = read(answers_, probes);
    for (const Answers& answers : shapes) {
      const bool flawless = best.confirmed_by_code() &&
                            best.contradictions + best.bad_packets + best.signs.oddities == 0;
      if (flawless && departures(answers) > departures(answers_)) break;
      const Reading other = read(answers, probes);
      if (!other.beats(best)) continue;
      best = other;
      answers_ = answers;
    }
    return best.signs.likeness != Likeness::kNone;
  }

  std::vector<Answers> neighbours(size_t index) {
    const Question& question = guesswork_.questions[index];
    std::vector<unsigned> values;
    if (question.suggest == nullptr) {
      for (unsigned value = 0; value < question.answers; ++value) values.push_back(value);
    } else if (const auto protocol = search_.make(guess(answers_))) {
      values = question.suggest(search_.judge_.list(*protocol, excerpts_));
    }
    std::vector<Answers> result;
    for (const unsigned value : values) result.emplace_back(answers_)[index] = value;
    return result;
  }

  bool improve() {
    const Answers before = answers_;
    for (size_t i = 0; i < answers_.size(); ++i) {
      for (const Answers& other : neighbours(i)) {
        // The default needs no evidence.
        if (other[i] == 0 ? !reading(answers_).beats(reading(other))
                          : reading(other).beats(reading(answers_)))
          answers_ = other;
      }
    }
    return answers_ != before;
  }

  Search& search_;
  const ProtocolType& type_;
  const Guesswork& guesswork_;
  SettingValues fixed_;
  Answers answers_;
  Excerpts excerpts_;
  std::map<SettingValues, Reading> readings_;
};

Search::Search(const std::string& file, const OpenOptions& options)
    : options_(options), of_images_(raw::make_settings(file, {.elfs = options.elfs})) {
  map_images(options, code_);
}

std::shared_ptr<const Protocol> Search::make(const Guess& guess) const {
  // As when bare trace is opened, a core's name overrides what the ELF files say.
  Settings settings = guess.settings.contains("CORE") ? Settings() : of_images_;
  for (const auto& [name, value] : guess.settings) settings.set(name, value);
  try {
    return guess.type->make(settings, std::make_shared<Sideband>());
  } catch (const Error&) {
    return nullptr;
  }
}

// Those of the user's settings that a command for this protocol would accept.
SettingValues Search::given_for(const ProtocolType& type) const {
  SettingValues given;
  for (const auto& [spelt, value] : options_.settings) {
    const std::string name = absl::AsciiStrToUpper(spelt);
    Settings settings;
    settings.set(name, value);
    try {
      type.make(settings, std::make_shared<Sideband>());
    } catch (const Error&) {
      continue;
    }
    if (settings.unread().empty() || name == kCheckImages || (name == "HEAD" && !type.coresight))
      given[name] = value;
  }
  return given;
}

std::vector<Contender> Search::contenders(const Stream& stream) {
  std::vector<Contender> found;
  for (const ProtocolType& type : protocol_types()) {
    const std::optional<Guesswork> guesswork = guesswork_for(type.name);
    if (!guesswork || (stream.id && !type.coresight)) continue;
    const SettingValues given = given_for(type);
    std::optional<Contender> best = Climb(*this, type, *guesswork, given).run(stream);
    if (!given.empty() && !guesswork->questions.empty()) {
      const std::optional<Contender> free = Climb(*this, type, *guesswork, {}).run(stream);
      if (free && (!best || free->reading.beats(best->reading))) best = free;
    }
    if (!best) continue;
    const bool named = !options_.protocol.empty() && &protocol_type(options_.protocol) == &type;
    found.insert(named ? found.begin() : found.end(), *best);
  }
  // Not a sort, since the earlier of two that cannot be told apart is to stay first.
  for (size_t first = 0; first < found.size(); ++first) {
    for (size_t i = first + 1; i < found.size(); ++i) {
      if (found[i].reading.beats(found[first].reading)) std::swap(found[i], found[first]);
    }
  }
  return found;
}

std::optional<Reading> Search::read(const Stream& stream, const Guess& guess) {
  const std::shared_ptr<const Protocol> protocol = make(guess);
  const std::optional<Guesswork> guesswork = guesswork_for(guess.type->name);
  if (!protocol || !guesswork) return std::nullopt;
  const Excerpts excerpts = excerpts_of(stream, *protocol, *guesswork);
  const Reading reading = judge_.read(*protocol, *guesswork, excerpts);
  return is_credible(reading, protocol, excerpts) ? std::optional(reading) : std::nullopt;
}

}  // namespace unspool::doctor
