// The outputs of qemu-etrace. docs/compat.md says where they differ. Each is of a QEMU trace or a
// list of addresses, opened with at most one ELF file, at the addresses that it was linked for.
#pragma once

#include <memory>
#include <string>

#include "unspool/coverage.h"
#include "unspool/listing.h"

namespace [[gnu::visibility("default")]] unspool {
namespace qemu_etrace {

// Names of binutils, such as "aarch64". With one, translated code is disassembled.
struct Machines {
  std::string guest;
  std::string host;
};

// Both listings take the batches of such a read.
[[nodiscard]] inline ReadOptions packets_in_order() {
  ReadOptions options;
  options.order = Order::kByOffset;
  options.packets = true;
  return options;
}
[[nodiscard]] std::unique_ptr<Listing> human_listing(const Capture& capture, Sink& sink,
                                                     const Machines& machines);
// The packets of an etrace, unchanged.
[[nodiscard]] std::unique_ptr<Listing> packet_copy(Sink& sink);

// The descriptor of an output named "unix:PATH". It connects or, failing that, waits for a
// connection. Throws Error.
[[nodiscard]] int open_socket(const std::string& name);

// The time spent in each instruction, and in each function.
void write_times(const Capture& capture, Sink& sink);
void write_cachegrind(const Capture& capture, const CoverageGaps& gaps, Sink& sink);

// A source path as qemu-etrace spells it: a relative one starts with "./".
[[nodiscard]] std::string as_written(const std::string& path);
void write_lcov(Coverage coverage, Sink& sink);
// The text of the file `source`, with each line's count. Throws Error.
void write_qcov(const FileCoverage& file, const std::string& source, const CoverageGaps& gaps,
                Sink& sink);

}  // namespace qemu_etrace
}  // namespace unspool
