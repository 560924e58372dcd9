// Flips, drops, inserts and cuts bytes in a trace of every protocol. UNSPOOL_DAMAGE is the number
// of damaged inputs for each. An input depends only on its number.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <random>

#include "damage/subjects.h"
#include "protocol/registry.h"
#include "support/decoding.h"
#include "unspool/text.h"

namespace unspool::test {
namespace {

constexpr uint64_t kQuickShare = 100;
constexpr uint32_t kInputsPerTrace = 50;

struct Damage {
  enum Kind : uint8_t { kFlip, kDrop, kInsert, kCut };

  Damage(const std::vector<uint8_t>& clean, size_t unit, uint32_t seed)
      : kind(static_cast<Kind>(seed % 4)), trace(clean) {
    std::mt19937 random(seed);
    begin = random() % clean.size();
    size_t size = random() % 2 == 0 ? 1 : 1 + random() % 24;
    if (kind != kFlip && random() % 2 == 0) size = unit * (1 + size / unit);
    if (kind != kInsert) size = std::min(size, clean.size() - begin);
    end = kind == kCut ? clean.size() : begin + (kind == kInsert ? 0 : size);

    const auto at = trace.begin() + static_cast<ptrdiff_t>(begin);
    if (kind == kFlip) {
      for (size_t i = begin; i < end; ++i)
        trace[i] ^= static_cast<uint8_t>(size == 1 ? 1 << random() % 8 : 1 + random() % 255);
    } else if (kind == kInsert) {
      // Noise, an idle line at either level, or bytes that came before.
      const unsigned filling = random() % 4;
      std::vector<uint8_t> added(size, filling == 1 ? 0xff : 0);
      for (size_t i = 0, from = random(); filling >= 2 && i < size; ++i)
        added[i] = filling == 2 ? static_cast<uint8_t>(random()) : clean[(from + i) % clean.size()];
      trace.insert(at, added.begin(), added.end());
    } else {
      trace.erase(at, at + static_cast<ptrdiff_t>(end - begin));
    }
    keeps_framing =
        (std::max(trace.size(), clean.size()) - std::min(trace.size(), clean.size())) % unit == 0;
  }

  [[nodiscard]] std::string words() const {
    constexpr const char* kNames[] = {"flip", "drop", "insert", "cut"};
    return fmt::format("{} at {:#x} to {:#x}", kNames[kind], begin, end);
  }

  Kind kind;
  std::vector<uint8_t> trace;
  size_t begin;  // in the clean trace
  size_t end;
  bool keeps_framing;
};

// Ranges, being most of the elements, are not put into words.
struct Told {
  uint64_t offset;
  ElementKind kind;
  Range range;
  std::string text;

  bool operator==(const Told& other) const { return range == other.range && text == other.text; }
  [[nodiscard]] std::string words() const {
    return fmt::format("{:#x}: {}", offset, text.empty() ? describe({}, Element(0, range)) : text);
  }
};
using Story = std::vector<Told>;

Story story_of(const Capture& capture, bool packets = false) {
  Story story;
  Reader reader = capture.read({.threads = 1, .packets = packets});
  while (const auto batch = reader.next()) {
    if (batch->source != 0) continue;  // damage can make up another CPU
    for (const Element& element : batch->elements) {
      Told& told = story.emplace_back(Told{element.offset(), element.kind()});
      if (told.kind == ElementKind::kRange)
        told.range = element.range();
      else
        told.text =
            told.kind == ElementKind::kPacket ? element.packet().name : describe(*batch, element);
    }
  }
  return story;
}

// What ran, and what software wrote.
bool is_result(const Told& told) {
  return told.kind == ElementKind::kRange || told.kind == ElementKind::kMessage;
}

class Examiner {
 public:
  Examiner(const DamageRow& row, uint32_t seed)
      : row_(row),
        subject_(row.make(seed)),
        clean_(story_of(subject_.open(subject_.trace))),
        packets_(story_of(subject_.open(subject_.trace), true)) {}

  // What is wrong with the decoding of one damaged input, or "".
  std::string examine(uint32_t input) {
    const Damage damage(subject_.trace, row_.unit, input);
    std::string found;
    try {
      const Capture capture = subject_.open(damage.trace);
      const Story story = story_of(capture);
      found = check_before(damage, story);
      if (found.empty()) found = check_after(damage, story);
      // This costs as much as thirty inputs.
      if (found.empty() && input % 67 == 0) found = difference_between_ways(capture);
    } catch (const Error& error) {
      if (damage.begin >= subject_.header) found = error.what();
    }
    return found.empty() ? "" : damage.words() + ": " + found;
  }

  [[nodiscard]] bool clean_has_fault() const {
    return std::ranges::count(clean_, ElementKind::kFault, &Told::kind) != 0;
  }

  size_t compared_before = 0;  // elements
  size_t compared_after = 0;

 private:
  std::string check_before(const Damage& damage, const Story& story) {
    const auto whole = static_cast<size_t>(std::ranges::count_if(
        packets_, [&](const Told& packet) { return packet.offset < damage.begin; }));
    // The last packet that starts before the damage may reach into it.
    if (whole <= subject_.unsettled + 1 || damage.begin < subject_.header) return {};
    const uint64_t limit = packets_[whole - subject_.unsettled - 1].offset;
    for (size_t i = 0; i < clean_.size() && clean_[i].offset < limit; ++i, ++compared_before) {
      if (i < story.size() && story[i] == clean_[i] && story[i].offset == clean_[i].offset)
        continue;
      return fmt::format("before it is [{}], not [{}]",
                         i < story.size() ? story[i].words() : "the end", clean_[i].words());
    }
    return {};
  }

  std::string check_after(const Damage& damage, const Story& story) {
    const auto sync = std::ranges::find_if(packets_, [&](const Told& packet) {
      return packet.text == row_.sync && packet.offset >= damage.end + row_.reach;
    });
    if (sync == packets_.end() || !damage.keeps_framing || damage.begin < subject_.header)
      return {};
    // The first ranges may have begun before the sync point.
    const auto first = std::ranges::find_if(clean_, [&](const Told& told) {
      return is_result(told) && told.offset >= sync->offset &&
             (!row_.resumes_at_direct_branch ||
              (told.range.branched() && !is_indirect(told.range.last)));
    });
    if (first == clean_.end()) return {};
    auto got = story.rbegin();
    for (auto want = clean_.rbegin(); &*want != &*first; ++want) {
      if (want->offset == first->offset) continue;
      if (!is_result(*want)) continue;
      got = std::find_if(got, story.rend(), is_result);
      if (got == story.rend() || *got != *want) {
        return fmt::format("after the sync point at {:#x} is [{}], not [{}]", sync->offset,
                           got != story.rend() ? got->words() : "nothing", want->words());
      }
      ++got;
      ++compared_after;
    }
    return {};
  }

  const DamageRow& row_;
  Subject subject_;
  Story clean_;
  Story packets_;
};

class Damaged : public testing::TestWithParam<DamageRow> {};
INSTANTIATE_TEST_SUITE_P(Every, Damaged,
                         testing::ValuesIn(damage_rows().begin(), damage_rows().end()),
                         [](const auto& each) { return std::string(each.param.name); });

TEST_P(Damaged, KeepsWhatIsBeforeAndRegainsWhatIsAfter) {
  const char* given = std::getenv("UNSPOOL_DAMAGE");
  const uint64_t inputs = given != nullptr ? parse_number(given).value() : kQuickShare;
  size_t before = 0;
  size_t after = 0;
  unsigned failures = 0;
  for (uint32_t input = 0; input < inputs;) {
    Examiner examiner(GetParam(), input / kInputsPerTrace);
    ASSERT_FALSE(examiner.clean_has_fault()) << "input " << input;
    for (const uint32_t end = input + kInputsPerTrace; input < end; ++input) {
      const std::string found = examiner.examine(input);
      if (!found.empty() && ++failures <= 5) ADD_FAILURE() << "input " << input << ", " << found;
    }
    before += examiner.compared_before;
    after += examiner.compared_after;
  }
  EXPECT_EQ(failures, 0U);
  EXPECT_GT(before, 5 * inputs);
  EXPECT_EQ(after > 2 * inputs, !GetParam().sync.empty()) << after;
}

// In each, the damage contradicts one small image several times over.
TEST(DamagedOnce, TheRightImageIsStillUsed) {
  for (const auto& [name, input] :
       {std::pair("frames", 1772U), {"frames", 3974U}, {"port", 2776U}, {"port", 7422U}}) {
    const DamageRow& row = *std::ranges::find(damage_rows(), name, &DamageRow::name);
    EXPECT_EQ(Examiner(row, input / kInputsPerTrace).examine(input), "") << name << input;
  }
}

TEST(DamageRows, CoverEveryProtocol) {
  for (const ProtocolType& type : protocol_types()) {
    std::string name(type.name);
    std::ranges::replace(name, '-', '_');  // a row's name is part of a test's
    EXPECT_EQ(std::ranges::count(damage_rows(), name, &DamageRow::name), 1) << name;
  }
}

}  // namespace
}  // namespace unspool::test
