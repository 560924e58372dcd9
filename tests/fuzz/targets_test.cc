// The fuzz targets, on their seeds and on the inputs in fuzz/cases, each of which once broke one.
#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>

#include "archive.h"
#include "protocol/registry.h"
#include "support/files.h"
#include "support/paths.h"
#include "target.h"

namespace unspool::fuzz {
namespace {

namespace fs = std::filesystem;

bool is_target(std::string_view name) {
  const std::vector<Target> targets = all_targets();
  return std::ranges::find(targets, name, &Target::name) != targets.end();
}

TEST(Fuzz, EveryProtocolHasATarget) {
  for (const ProtocolType& type : protocol_types()) EXPECT_TRUE(is_target(type.name)) << type.name;
}

// A seed that is refused would leave its parser all but untried.
TEST(Fuzz, EverySeedIsTaken) {
  for (const Target& target : all_targets()) {
    size_t number = 0;
    for (const Seed& seed : target.seeds()) {
      SCOPED_TRACE(target.name + " seed " + std::to_string(number++));
      EXPECT_NO_THROW(EXPECT_EQ(refusal_of(target, seed), ""));
    }
    EXPECT_NE(number, 0U) << target.name;
  }
}

TEST(Fuzz, TheContainersSeedsLeadToTheirTrace) {
  for (const Target& target : container_targets()) {
    if (target.name == "record") continue;  // which has to be padded first
    size_t number = 0;
    for (const Seed& seed : target.seeds()) {
      size_t results = 0;
      Reader reader = Archive::unpack(seed).open().read();
      while (const std::optional<Batch> batch = reader.next()) {
        results += std::ranges::count_if(batch->elements, [](const Element& element) {
          return element.kind() == ElementKind::kRange || element.kind() == ElementKind::kMessage ||
                 element.kind() == ElementKind::kEvent;
        });
      }
      EXPECT_GE(results, 2U) << target.name << " seed " << number;
      ++number;
    }
  }
}

TEST(Fuzz, KeptCasesBreakNothing) {
  const fs::path cases = test::source_dir() / "fuzz/cases";
  for (const fs::directory_entry& folder : fs::directory_iterator(cases))
    EXPECT_TRUE(is_target(folder.path().filename().string())) << folder.path();
  for (const Target& target : all_targets()) {
    if (!fs::exists(cases / target.name)) continue;
    for (const fs::directory_entry& file : fs::directory_iterator(cases / target.name))
      EXPECT_NO_THROW(refusal_of(target, test::read_bytes(file.path()))) << file.path();
  }
}

TEST(Fuzz, AnArchiveWritesNothingOutsideItsDirectory) {
  const test::TempDir other;
  Archive archive{"input trace"};
  archive.add(other / "absolute", "x").add("../../../../../.." + other / "relative", "x");
  EXPECT_THROW(static_cast<void>(Archive::unpack(archive.pack()).open()), Error);
  EXPECT_TRUE(fs::is_empty(other.path()));
}

}  // namespace
}  // namespace unspool::fuzz
