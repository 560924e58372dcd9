// Decodes the first source of a snapshot with OpenCSD, its images in memory and a sink that only
// counts, and prints what sum_ranges does.
//
//   opencsd_count SNAPSHOT PROTOCOL TRACE_ID PROFILE     (a TRACE_ID of 0: the buffer is unframed)
//                 [TRACE_ID...]                         (more sources, with the same registers)
#include <algorithm>
#include <iostream>

#include "base/buffer.h"
#include "capture/snapshot/description.h"
#include "peers/opencsd.h"
#include "unspool/text.h"

int main(int argc, char** argv) try {
  using namespace unspool;
  if (argc < 5) throw std::invalid_argument("give SNAPSHOT PROTOCOL TRACE_ID PROFILE");
  std::vector<Problem> problems;
  const snapshot::Description snapshot =
      snapshot::describe(std::filesystem::path(argv[1]) / "snapshot.ini", problems);
  const auto source = std::ranges::find_if(
      snapshot.devices, [](const snapshot::Device& device) { return !device.buffers.empty(); });
  if (source == snapshot.devices.end()) throw std::invalid_argument("the snapshot has no source");

  std::vector<test::CodeAt> code;
  for (const snapshot::Device& device : snapshot.devices) {
    for (const snapshot::Dump& dump : device.dumps) {
      // Each core lists the memory that they share.
      if (std::ranges::count(code, dump.address, &test::CodeAt::address) != 0) continue;
      const Buffer part =
          Buffer::map(dump.path).part(dump.offset, dump.length.value_or(UINT64_MAX));
      code.push_back({dump.address, {part.bytes().begin(), part.bytes().end()}});
    }
  }
  Settings settings;
  for (const snapshot::IniEntry& entry : source->registers) settings.set(entry.key, entry.value);
  settings.set("PROFILE", argv[4]);
  const Buffer trace = Buffer::map(snapshot.buffers[source->buffers[0]].paths[0]);
  const auto id = static_cast<uint8_t>(parse_number(argv[3]).value());
  test::OpencsdInput input{argv[2], settings, trace.bytes(), code, id};
  for (int i = 5; i < argc; ++i)
    input.more_ids.push_back(static_cast<uint8_t>(parse_number(argv[i]).value()));
  const auto totals = test::opencsd_decode(input);
  std::cout << totals.instructions;
  if (totals.messages != 0) std::cout << ' ' << totals.messages;
  std::cout << '\n';
} catch (const std::exception& error) {
  std::cerr << "opencsd_count: " << error.what() << '\n';
  return 1;
}
