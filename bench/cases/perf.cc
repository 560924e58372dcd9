#include <cstring>

#include "base/buffer.h"
#include "case.h"
#include "support/process.h"
#include "workload.h"

namespace unspool::bench {
namespace {

constexpr double kProfileTarget = 12;
constexpr double kListingTarget = 40;
// perf takes half a minute to list a whole workload, so both sides are given its start.
constexpr uint64_t kListedBytes = 8 << 20;

// Ends the data section after the record that passes kListedBytes. The table of features has to
// follow it, and loses the index of the AUXTRACE records.
void shorten(std::vector<uint8_t>& file) {
  constexpr size_t kDataOffset = 40;
  constexpr size_t kDataSize = 48;
  constexpr size_t kFeatures = 72;
  constexpr uint32_t kAuxtrace = 71;
  constexpr uint64_t kIndexFeature = 1 << 18;
  const auto number = [&](size_t at) { return load<uint64_t>(&file.at(at)); };
  const auto set = [&](size_t at, uint64_t value) { std::memcpy(&file[at], &value, sizeof value); };

  const uint64_t start = number(kDataOffset);
  uint64_t table = start + number(kDataSize);
  uint64_t end = start;
  while (end - start < kListedBytes) {
    const uint64_t header = number(end);
    end += (header >> 48) + (static_cast<uint32_t>(header) == kAuxtrace ? number(end + 8) : 0);
  }
  set(kDataSize, end - start);
  for (uint64_t left = number(kFeatures); left != 0; left &= left - 1, table += 16) {
    if ((left & -left) == kIndexFeature) continue;
    std::memcpy(&file.at(end), &file.at(table), 16);
    end += 16;
  }
  set(kFeatures, number(kFeatures) & ~kIndexFeature);
}

// Where the trace is cut after a direct branch, perf takes the target from the code, and we give 0.
std::string all_but_last_line(const std::string& output_file) {
  const Buffer file = Buffer::map(output_file);
  std::string_view text = as_text(file.bytes());
  if (text.size() < 2) return {};
  text = text.substr(0, text.rfind('\n', text.size() - 2));
  return std::to_string(text.size()) + " bytes, " +
         std::to_string(std::hash<std::string_view>()(text));
}

Contest listing(const Workload& workload, const std::string& name, Inputs& inputs) {
  const std::string whole = workload.directory(inputs);
  const test::TempDir& start =
      inputs.get(workload.folder + "/start", [&](const test::TempDir& made) {
        std::vector<uint8_t> file = test::read_bytes(whole + "/perf.data");
        shorten(file);
        made.write("perf.data", file);
        std::filesystem::copy_file(whole + "/" + name, made / name);
      });
  return {start.path(),
          {{test::unspool_path(), "decode", "perf.data", "--symfs", ".", "--format", "perf-script",
            "-j", "1"},
           all_but_last_line},
          Side{perf_script("b"), all_but_last_line},
          true};
}

}  // namespace

void add_perf_cases(Cases& cases) {
  for (const std::string name : kWorkloadPrograms) {
    const Workload workload{name + "-x86_64", "perf.data", {"perf.data", "--symfs", "."}};
    cases.push_back(
        {"perf/profile/" + name, "perf", kProfileTarget, [=](Inputs& inputs) -> Contest {
           return {workload.directory(inputs), workload.profile(1), perf_decoding()};
         }});
    cases.push_back({"perf/script/" + name, "perf", kListingTarget,
                     [=](Inputs& inputs) { return listing(workload, name, inputs); },
                     Figure::kSpeedRatio, "perf/script"});
  }
}

}  // namespace unspool::bench
