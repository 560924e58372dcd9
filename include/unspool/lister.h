// The listing of OpenCSD's trc_pkt_lister. docs/compat.md says where it differs.
#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <string>

#include "unspool/error.h"
#include "unspool/sink.h"

namespace [[gnu::visibility("default")]] unspool {

struct ListerOptions {
  std::string snapshot = ".";
  std::string buffer;        // empty: the first that the snapshot names
  bool all_buffers = false;  // one after the other, unless `buffer` is set
  std::set<uint32_t> ids;    // empty: all
  std::string framing;       // of a buffer in frames, as OpenOptions::framing

  bool packets = true;
  bool packet_bytes = false;
  bool elements = false;
  bool packed_frames = false;
  bool unpacked_frames = false;
  bool statistics = false;
  bool elapsed_time = false;

  bool split_source_ranges = false;  // ETE: end a range at each branch that a source address passed
  bool halt_on_error = false;
  unsigned threads = 0;
  // Is told what is wrong with the snapshot without making it unusable.
  std::function<void(const Problem&)> warn;
};

// Throws Error.
void write_lister_listing(const ListerOptions& options, Sink& sink);

}  // namespace unspool
