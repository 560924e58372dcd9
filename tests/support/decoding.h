// Decoding for tests of any protocol.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "protocol/protocol.h"
#include "unspool/capture.h"

namespace unspool::test {

struct CodeAt {
  uint64_t address;
  std::vector<uint8_t> bytes;
};

// For a test of Account::segments. With more threads, or a segment size that is chosen as it goes,
// the number of segments that are decoded ahead depends on how the threads fall.
inline const ReadOptions kEverySplit = {.threads = 1, .tuning = {.segment_bytes = 64 << 10}};

// One unframed source, with `code` in space 0.
Capture make_capture(std::shared_ptr<const Protocol> protocol, std::vector<uint8_t> trace,
                     const std::vector<CodeAt>& code = {});

// All of an element except its offset, as one line: "range 1000-1008 2 a64 jump taken".
std::string describe(const Batch& batch, const Element& element);
std::vector<std::string> described(const Capture& capture, const ReadOptions& options = {});
// Their Slices are no longer valid.
std::vector<Element> elements(const Capture& capture, const ReadOptions& options = {});
// Of the instructions that ran, in order.
std::vector<uint64_t> addresses(const Capture& capture, const ReadOptions& options = {});

// Decodes carefully on one thread, and then with remembered runs, in pieces of many sizes, split at
// every sync point, with a tiny cache, and by counting. Returns the first difference, or "".
std::string difference_between_ways(const Capture& capture, const ReadOptions& options = {});

}  // namespace unspool::test
