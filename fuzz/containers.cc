// The containers differ only in their seeds: an input is an Archive, opened as a user would.
#include <fmt/core.h>

#include <map>

#include "archive.h"
#include "protocol/etrace/record_format.h"
#include "seeds.h"
#include "support/decoding.h"
#include "target.h"

namespace unspool::fuzz {
namespace {

// The way follows from the length, as an archive has no byte to spare.
void examine(const Archive& archive, size_t length) {
  const Capture capture = archive.open();
  for (const Problem& problem : capture.problems()) static_cast<void>(problem.message());
  for (const SourceInfo& source : capture.sources())
    static_cast<void>(capture.thread(source.thread));
  look_at(capture.code(), 1);
  compare_ways(capture, static_cast<uint8_t>(length));
}

void open_archive(Bytes input) { examine(Archive::unpack(input), input.size()); }

// Most of a recording is padding, in which changes would be wasted.
void open_chunks(Bytes input) {
  const Archive chunks = Archive::unpack(input);
  std::string file;
  for (const auto& [name, contents] : chunks.files) {
    file.resize((file.size() + kRecordAlignment - 1) / kRecordAlignment * kRecordAlignment);
    file += contents;
  }
  examine(Archive{chunks.options}.add("trace", file), input.size());
}

std::map<uint32_t, std::string> listings_by_id(const Capture& capture) {
  std::map<uint32_t, std::string> listings;
  Reader reader = capture.read({.threads = 1});
  while (const std::optional<Batch> batch = reader.next()) {
    std::string& listing = listings[capture.sources()[batch->source].trace_id.value_or(0)];
    for (const Element& element : batch->elements)
      listing += fmt::format("{} {}\n", element.offset(), test::describe(*batch, element));
  }
  return listings;
}

void compare_live(Bytes input) {
  Archive archive = Archive::unpack(input);
  const std::map<uint32_t, std::string> live = listings_by_id(archive.open(true));
  archive.options += "\nset CHECK_IMAGES 0";  // only a file can be sampled for wrong images
  if (live != listings_by_id(archive.open()))
    throw Finding("a pipe and a file give different elements");
}

}  // namespace

std::vector<Target> container_targets() {
  return {{"frames", open_archive, frame_seeds},
          {"live", compare_live, frame_seeds},
          {"snapshot", open_archive, snapshot_seeds},
          {"perf-intel", open_archive, perf_intel_seeds},
          {"perf-coresight", open_archive, perf_coresight_seeds},
          {"perf-directory", open_archive, perf_directory_seeds},
          {"perf-parts", open_archive, perf_parts_seeds},
          {"bare-intel", open_archive, bare_intel_seeds},
          {"btrace", open_archive, btrace_seeds},
          {"lldb", open_archive, lldb_seeds},
          {"simple-pt", open_archive, simple_pt_seeds},
          {"etrace", open_archive, etrace_seeds},
          {"qemu-log", open_archive, qemu_log_seeds},
          {"qemu-simple", open_archive, simpletrace_seeds},
          {"ascii-hex", open_archive, address_list_seeds},
          {"record", open_chunks, record_seeds},
          {"powervr-log", open_archive, powervr_log_seeds},
          {"powervr-ring", open_archive, powervr_ring_seeds}};
}

}  // namespace unspool::fuzz
