#include "unspool/summary.h"

#include <gtest/gtest.h>

#include "output/fixture.h"
#include "output/style.h"
#include "support/files.h"
#include "unspool/profile.h"

namespace unspool::test {
namespace {

// Names two neighbouring functions in the fixture's image, which space 2 has at another address.
class NamedCode final : public Code {
 public:
  static constexpr uint64_t kMoved = 0x40000;

  std::optional<Symbol> symbol(SpaceId space, uint64_t address) const override {
    const uint64_t base = kCode + shift(space);
    if (address >= base && address < base + 0x10) return Symbol{"_Z5firstv", base, base + 0x10};
    if (address >= base && address < base + 0x20) return Symbol{"second", base + 0x10, base + 0x20};
    return std::nullopt;
  }
  std::optional<MappingInfo> mapping(SpaceId space, uint64_t /*address*/) const override {
    return MappingInfo{kCode + shift(space), 2 * kCode + shift(space)};
  }
  std::vector<uint64_t> addresses(SpaceId space, const Range& range) const override {
    return space == 2 ? std::vector<uint64_t>() : capture_.code().addresses(space, range);
  }
  std::vector<ImageInfo> images() const override { return capture_.code().images(); }
  SpaceId space_count() const override { return 3; }
  std::vector<MappingInfo> mappings(SpaceId) const override { return {}; }
  Bytes bytes(SpaceId, uint64_t) const override { return {}; }
  std::vector<SourceFrame> frames(SpaceId, uint64_t) const override { return {}; }
  std::string disassemble(SpaceId, Isa, uint64_t) const override { return {}; }

 private:
  static uint64_t shift(SpaceId space) { return space == 2 ? kMoved : 0; }

  Capture capture_ = writer_capture();
};

using Rows = std::vector<std::pair<std::string, uint64_t>>;

Rows rows(const std::vector<RangeCount>& ranges) {
  Rows result;
  for (const FunctionCount& function : make_profile(NamedCode(), {ranges}).functions)
    result.emplace_back(function.name, function.instructions);
  return result;
}

std::string table(const std::vector<RangeCount>& ranges, const ProfileTextOptions& options = {}) {
  const Profile profile = make_profile(NamedCode(), {ranges});
  return written([&](Sink& sink) { write_profile_text(writer_capture(), profile, sink, options); });
}

TEST(Profile, SplitsARangeThatCrossesSymbols) {
  EXPECT_EQ(rows({{words(kCode + 4, 8), 0, 10}}),
            (Rows{{"second", 40}, {"first()", 30}, {"[rom.bin+0x20]", 10}}));
}

TEST(Profile, SumsAFunctionOverItsLoadAddresses) {
  EXPECT_EQ(rows({{words(kCode, 2), 0, 1}, {words(kCode + NamedCode::kMoved + 4, 3), 2, 1}}),
            (Rows{{"first()", 5}}));
}

TEST(Profile, KeepsStretchesOfUnnamedCodeApart) {
  EXPECT_EQ(rows({{words(0x1100, 4), 0, 1},
                  {words(0x1104, 1), 0, 1},
                  {words(0x1110, 2), 0, 1},
                  {words(0x1200, 3), 0, 1}}),
            (Rows{{"[rom.bin+0x100]", 7}, {"[rom.bin+0x200]", 3}}));
}

TEST(Profile, GivesNoFunctionTheInstructionsWithNoPath) {
  Range unknown = words(kCode, 3);
  unknown.no_path = true;
  const Profile profile = make_profile(NamedCode(), {{{words(kCode, 1), 0, 1}, {unknown, 0, 2}}});
  EXPECT_EQ(profile.instructions, 7U);
  EXPECT_EQ(profile.no_path_instructions, 6U);
  EXPECT_EQ(profile.functions.at(0).name, "[path unknown]");
  EXPECT_EQ(profile.functions.at(1).instructions, 1U);
}

TEST(Profile, LabelsSamplesAsSamples) {
  Range sampled = words(kCode + 0x10, 1);
  sampled.sample = true;
  EXPECT_EQ(table({{sampled, 0, 1200}}),
            "1,200 samples of the program counter from 4.0 KiB of trace\n\n"
            "  samples  share  address  function\n"
            "    1,200   100%     1010  second\n");
}

TEST(Profile, SumsTheRowsThatItLeavesOut) {
  EXPECT_EQ(table({{words(kCode + 4, 8), 0, 1000}}, {.rows = 1}),
            "8,000 instructions from 4.0 KiB of trace\n\n"
            "  instructions  share  so far  address  function\n"
            "         4,000  50.0%   50.0%     1010  second\n"
            "         4,000  50.0%    100%           [2 more]\n");
}

std::string account_text(const Account& account) {
  return written([&](Sink& sink) { write_account(writer_capture(), account, sink); });
}

TEST(Account, IsSilentWithoutFaults) { EXPECT_EQ(account_text({.scanned_bytes = 100}), ""); }

TEST(Account, NamesAMissingFileAndTheAddressesNeeded) {
  const Loss loss{{FaultCause::kNoCode, true}, 0, 0x2a, 1, kAbsent + 4, kAbsent + 0x80, 1500, 2048};
  const auto said = lines(
      account_text({.scanned_bytes = 4096, .faults = 1500, .lost_bytes = 2048, .losses = {loss}}));
  ASSERT_EQ(said.size(), 4U);
  EXPECT_EQ(said[0], "The trace has gaps: 1,500 faults, and 50.0% of it was not decoded.");
  EXPECT_EQ(said[1], "  kernel.bin is missing, and is needed for 0x8004 to 0x8080");
  EXPECT_EQ(said[2], "    1,500 faults, 2.0 KiB, first at t.bin+0x2a");
  EXPECT_TRUE(said[3].starts_with("    remedy: "));
}

TEST(Account, StaysShortHoweverManyCauses) {
  const Loss loss{.first = {FaultCause::kBadPacket}, .faults = 2, .bytes = 1};
  const auto said = lines(account_text({.faults = 2000, .losses = std::vector(1000, loss)}));
  EXPECT_EQ(said.size(), 13U);
  EXPECT_EQ(said.back(), "  and 995 lesser causes: 1,990 faults, 995 bytes");
}

TEST(Style, NeverRoundsAShareToAllOrNothing) {
  EXPECT_EQ(percentage(1, 1000000), "<0.1%");
  EXPECT_EQ(percentage(999999, 1000000), "99.9%");
  EXPECT_EQ(grouped(1002003), "1,002,003");
}

TEST(Style, CutsTextBetweenCharacters) {
  EXPECT_EQ(first_bytes("aé€", 2), "a");
  EXPECT_EQ(first_bytes("aé€", 5), "aé");
  EXPECT_EQ(first_bytes("aé€", 6), "aé€");
}

TEST(Info, ListsImagesFoundAndMissing) {
  EXPECT_EQ(written([](Sink& sink) { write_info_text(writer_capture({"a\n"}), sink); }),
            "Fixture: 1 source, 4.0 KiB of trace\n\n"
            "  source  protocol\n"
            "  a\\x0a   toy\n\n"
            "  image        status   mapped at\n"
            "  dir/rom.bin  found    0x1000-0x2000\n"
            "  kernel.bin   missing  0x8000-0x9000\n"
            "  thumb        found    0x1000-0x1008\n");
}

}  // namespace
}  // namespace unspool::test
