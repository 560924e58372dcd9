#include "capture/raw/setup.h"

#include <absl/strings/match.h>
#include <fmt/core.h>

#include "capture/configure.h"
#include "capture/frame_problems.h"
#include "capture/raw/arm_profile.h"
#include "protocol/custom/custom.h"
#include "protocol/protocol.h"

namespace unspool::raw {

using coresight::Framing;

Settings make_settings(const std::string& file, const OpenOptions& options) {
  Settings settings(file);
  bool names_core = false;
  for (const auto& [name, value] : options.settings)
    names_core |= absl::EqualsIgnoreCase(name, "CORE");
  for (const ImageOption& image : options.elfs) {
    const std::optional<ElfFile> elf = ElfFile::open(Buffer::map(image.path));
    const std::optional<char> profile = elf ? arm_profile(*elf) : std::nullopt;
    if (profile && !names_core) settings.set("PROFILE", std::string(1, *profile));
  }
  return with_user_settings(settings, options);
}

std::string protocol_name(Bytes bytes, const OpenOptions& options) {
  // A program that reads or writes trace can hold some.
  if (!options.protocol.empty() || as_text(bytes).starts_with("\177ELF")) return options.protocol;
  for (const ProtocolType& type : protocol_types()) {
    if (type.recognises != nullptr && type.recognises(bytes)) return std::string(type.name);
  }
  return {};
}

Setup::Setup(const Input& input, const OpenOptions& options)
    : file_(input.path), chosen_id_(options.selection.trace_id) {
  const ProtocolType& type = protocol_type(protocol_name(input.contents.bytes(), options));
  name_ = type.name;
  coresight_ = type.coresight;
  if (!options.framing.empty()) framing_ = coresight::parse_framing(options.framing);
  if (!coresight_) {
    if (framing_.value_or(Framing::kNone) != Framing::kNone)
      throw Error({file_, fmt::format("{} does not come in CoreSight frames", name_),
                   "leave --framing out"});
    framing_ = Framing::kNone;
  }

  settings_ = make_settings(file_, options);
  const uint64_t record =
      type.ring_record != nullptr ? type.ring_record(input.contents.bytes(), settings_) : 0;
  protocol_ = type.make(settings_, std::make_shared<Sideband>());
  second_stream_ = type.second_stream;
  if (record != 0) find_head(input.contents.size(), record);
  refuse_unread(settings_, options, name_);
  trial_ = std::make_unique<Trial>(protocol_);
}

void Setup::find_head(uint64_t size, uint64_t record) {
  const std::optional<uint64_t> head = settings_.number("HEAD");
  if (!head) return;
  if (*head > size || *head % record != 0) {
    throw Error({file_,
                 fmt::format("HEAD is {:#x}, which is {}", *head,
                             *head > size ? "past the end"
                                          : fmt::format("not at a record of {} bytes", record)),
                 "give the offset in the file at which the processor would have written next"});
  }
  head_ = *head;
  ring_end_ = size / record * record;  // the processor wraps after the last whole record
}

// Nothing is guessed, since a trial means little with a decoder that may accept any bytes.
Setup::Setup(std::string file, const OpenOptions& options, const CustomProtocol& custom)
    : file_(std::move(file)),
      name_(custom.name),
      framing_(options.framing.empty() ? Framing::kNone
                                       : coresight::parse_framing(options.framing)),
      chosen_id_(options.selection.trace_id),
      protocol_(adapt_protocol(custom)),
      trial_(std::make_unique<Trial>(protocol_)) {
  coresight_ = framing_ != Framing::kNone;
  if (coresight_ && !chosen_id_)
    throw Error(
        {file_, "frames do not say which of their sources is " + name_, "give its trace ID"});
  if (!options.settings.empty())
    throw Error({file_, name_ + " takes no settings", "put them in its decoder's first state"});
}

std::vector<Buffer> Setup::oldest_first(const Buffer& ring) const {
  return {ring.part(head_, ring_end_ - head_), ring.part(0, head_)};
}

coresight::Layout Setup::find_layout(Bytes head) {
  return coresight::find_layout(head, framing_, *trial_);
}

std::string Setup::kind(Framing framing) const {
  return framing == Framing::kNone ? "bare trace" : "bare CoreSight frames";
}

SourceInfo Setup::source(Framing framing, std::optional<uint8_t> id) const {
  SourceInfo info{.name = id ? fmt::format("{}_{:#04x}", name_, *id) : name_,
                  .protocol = name_,
                  .buffer = std::filesystem::path(file_).filename(),
                  .file = file_,
                  .trace_id = id,
                  .details = protocol_->details()};
  if (coresight_) info.details.emplace_back("framing", name(framing));
  return info;
}

std::optional<Problem> Setup::skipped_start(const coresight::Layout& layout) const {
  if (layout.skip < coresight::kFrameSize) return std::nullopt;
  return Problem{
      file_,
      fmt::format("the first {} bytes are not in step with the frames after them, and are left out",
                  layout.skip),
      "start the capture before the target starts tracing"};
}

std::optional<Problem> Setup::undecoded_stream(uint8_t id) const {
  if (second_stream_ == nullptr || id % 2 == 0 || vouched_for(id)) return std::nullopt;
  return second_stream_(settings_, file_, id);
}

Problem Setup::other_protocol(std::span<const uint8_t> ids) const {
  return {
      file_,
      fmt::format("the bytes of {} are left out: they have no sync point, or do not decode as {}",
                  trace_ids(ids), name_),
      fmt::format("check --protocol, give the trace unit's registers with --set, or insist with "
                  "--trace-id {:#x}",
                  ids.front())};
}

}  // namespace unspool::raw
