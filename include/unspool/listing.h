// Writers that list a Reader's elements as they come. docs/formats.md defines each format.
#pragma once

#include <cstdint>
#include <memory>

#include "unspool/capture.h"
#include "unspool/embedded_source.h"
#include "unspool/sink.h"

namespace [[gnu::visibility("default")]] unspool {

struct ListingOptions {
  bool packets = false;      // the batches come from a read with ReadOptions::packets
  bool disassemble = false;  // text and jsonl: each instruction of a range
  bool source = false;       // text and jsonl: the source lines of a range
  bool colour = false;       // text
};

// Its output does not depend on where the batches end.
class Listing {
 public:
  virtual ~Listing() = default;

  virtual void write(const Batch& batch) = 0;
  // After the last batch: writes what it held back, such as a message's unfinished line.
  virtual void finish() {}
  // Whether it has listed any of what its format is for. Faults, time and context are not that.
  [[nodiscard]] virtual bool answered() const = 0;
  // Instructions that ran and that the format cannot express, since their path is not known.
  [[nodiscard]] virtual uint64_t instructions_left_out() const { return 0; }
  // Of what it has listed so far.
  [[nodiscard]] virtual EmbeddedSource source() const { return {}; }
};

// The sink must outlive the listing.
using MakeListing = std::unique_ptr<Listing>(const Capture&, Sink&, const ListingOptions&);

MakeListing text_listing;
MakeListing jsonl_listing;
MakeListing range_listing;
MakeListing address_listing;
MakeListing branch_listing;
MakeListing perf_script_listing;

}  // namespace unspool
