// Writers of the call history. docs/calls.md defines each format.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "unspool/listing.h"

namespace [[gnu::visibility("default")]] unspool {

struct CallOptions {
  // Only calls of these, and what they call: names or shell patterns. With none, all.
  std::vector<std::string> functions;
  uint32_t depth = UINT32_MAX;  // the levels that are listed, from the outermost that is
  bool inlined = false;         // inlined functions are calls too
  bool colour = false;          // text
};

// The sink must outlive the listing.
using MakeCallListing = std::unique_ptr<Listing>(const Capture&, Sink&, const CallOptions&);

MakeCallListing text_call_listing;
MakeCallListing jsonl_call_listing;

}  // namespace unspool
