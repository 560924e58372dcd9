#include "perf/harness.h"

#include <fmt/core.h>
#include <cstdlib>

#include "support/process.h"
#include "unspool/listing.h"

namespace unspool::test {

std::vector<uint8_t> code_of_length(size_t instructions) {
  std::vector<uint8_t> code(instructions - 1, 0x90);
  code.insert(code.end(), {0x0f, 0x05});
  return code;
}

std::string elf_of_length(const TempDir& directory, const std::string& file, size_t instructions,
                          const std::string& build_id, const std::string& name, uint64_t address) {
  const std::string source = directory.write(
      "elf.s",
      fmt::format(".globl {0}, _text\n.type {0}, @function\n_text:\n{0}: .fill {1}, 1, 0x90\n"
                  "syscall\n.size {0}, . - {0}\n",
                  name, instructions - 1));
  const std::string path = directory.write(file, "");
  output_of({"x86_64-linux-gnu-gcc", "-nostdlib", "-static", source, "-o", path,
             fmt::format("-Wl,-e,{},--build-id=0x{},-Ttext-segment={:#x}", name, build_id,
                         address - 0x1000)});
  return path;
}

std::vector<uint8_t> pt_visits(const std::vector<Visit>& visits) {
  PtPackets packets;
  packets.psb().mode_exec(64).psbend();
  for (const Visit& visit : visits) packets.tsc(visit.ticks).pge(visit.address).pgd();
  return packets.bytes();
}

Capture open_bytes(const TempDir& directory, Bytes file, const OpenOptions& options) {
  setenv("UNSPOOL_ALLOW", directory.path().c_str(), 1);  // most images here are not ELF files
  // An earlier Capture may still have the old file mapped.
  std::filesystem::remove(directory / "perf.data");
  return Capture::open(directory.write("perf.data", file), options);
}

std::string refusal(const TempDir& directory, Bytes file, const OpenOptions& options) {
  try {
    story(open_bytes(directory, file, options));
  } catch (const Error& error) {
    return error.what();
  }
  return {};
}

Lines story(const Capture& capture, const ReadOptions& options) {
  const std::vector<ImageInfo> images = capture.code().images();
  const auto image = [&](SpaceId space, uint64_t address) {
    const auto mapping = capture.code().mapping(space, address);
    return mapping ? std::filesystem::path(images[mapping->image].name).filename().string()
                   : "nothing";
  };
  std::vector<Context> contexts;
  for (const SourceInfo& source : capture.sources())
    contexts.push_back({.thread = source.thread, .space = source.space});

  Lines told;
  Reader reader = capture.read(options);
  while (const std::optional<Batch> batch = reader.next()) {
    Context& context = contexts[batch->source];
    for (const Element& element : batch->elements) {
      if (element.kind() == ElementKind::kContext) context = element.context();
      if (element.kind() == ElementKind::kRange) {
        const Thread& thread = capture.thread(context.thread);
        told.push_back(fmt::format("{} {} {} {}", thread.tid, thread.name,
                                   image(context.space, element.range().start),
                                   element.range().count));
      }
      if (element.kind() != ElementKind::kFault) continue;
      const Fault& fault = element.fault();
      told.emplace_back(name(fault.cause));
      if (fault.cause == FaultCause::kNoCode)
        told.back() += " " + image(fault.space, fault.address);
    }
  }
  return told;
}

std::string problems(const Capture& capture) {
  std::string text;
  for (const Problem& problem : capture.problems()) text += problem.message() + "\n";
  return text;
}

std::string perf_script(const Capture& capture) {
  std::string text;
  Sink sink([&](std::string_view more) { text += more; });
  const std::unique_ptr<Listing> listing = perf_script_listing(capture, sink, {});
  Reader reader = capture.read();
  while (const std::optional<Batch> batch = reader.next()) listing->write(*batch);
  listing->finish();
  sink.flush();
  return text;
}

}  // namespace unspool::test
