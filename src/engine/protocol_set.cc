#include <absl/strings/ascii.h>

#include "capture/raw/raw.h"
#include "capture/raw/setup.h"
#include "capture/selection.h"
#include "capture/stored.h"
#include "flow/return_stack.h"
#include "unspool/custom_protocol.h"

namespace unspool {

void ProtocolSet::add(CustomProtocol protocol) {
  const std::string key = absl::AsciiStrToLower(protocol.name);
  const std::string place = "the protocol \"" + protocol.name + '"';
  if (key.empty() || !protocol.first)
    throw Error({place, "lacks a name or a decoder", "give it both"});
  if (protocol.rules.return_stack > ReturnStack::kMaxCapacity)
    throw Error({place, "has too deep a return stack", "give at most 64 entries"});
  if (!protocols_.emplace(key, std::move(protocol)).second)
    throw Error({place, "has been added already", "give each a name of its own"});
}

const CustomProtocol* ProtocolSet::find(const std::string& name) const {
  const auto found = protocols_.find(absl::AsciiStrToLower(name));
  return found != protocols_.end() ? &found->second : nullptr;
}

Capture ProtocolSet::open(const std::string& input, const OpenOptions& options) const {
  const CustomProtocol* custom = find(options.protocol);
  if (custom == nullptr) return Capture::open(input, options);

  const Input file{input, false, Buffer::map(input)};
  if (file.contents.size() == 0) throw Error({input, "is empty", "check that tracing was on"});
  auto capture = std::make_shared<CaptureData>();
  map_images(options, capture->code);
  raw::Setup setup(input, options, *custom);
  raw::read_with(setup, file, options, *capture);
  capture->files.push_back(input);
  keep_selected(options.selection, input, *capture);
  return Capture(std::move(capture));
}

}  // namespace unspool
