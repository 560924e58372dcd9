#include "output/lister/session.h"

#include "capture/open.h"

namespace unspool::lister {
namespace {

std::shared_ptr<CaptureData> open(const ListerOptions& options,
                                  const snapshot::TraceBuffer& buffer) {
  OpenOptions wanted{.selection = {.buffer = buffer.name}};
  if (!snapshot::same_name(buffer.format.value, "source_data")) wanted.framing = options.framing;
  if (!options.elements) return open_capture(options.snapshot, wanted);
  OpenOptions for_etm4 = wanted;
  for_etm4.settings.emplace("REPEAT_MISSING_CODE", "1");
  if (options.split_source_ranges) for_etm4.settings.emplace("SPLIT_SOURCE_RANGES", "1");
  try {
    return open_capture(options.snapshot, for_etm4);
  } catch (const Error&) {
    // A setting that no source reads is refused. Any other error comes again.
    return open_capture(options.snapshot, wanted);
  }
}

}  // namespace

Session::Session(const ListerOptions& options, const snapshot::TraceBuffer& buffer) {
  const std::shared_ptr<CaptureData> opened = open(options, buffer);
  data = opened;
  layout.framing = coresight::parse_framing(detail(0, "framing"));
  const bool framed = layout.framing != coresight::Framing::kNone;

  std::vector<Source>& sources = opened->sources;
  std::erase_if(sources, [&](const Source& source) {
    const bool chosen = options.ids.empty() ||
                        options.ids.contains(source.info.trace_id.value_or(0)) ||
                        (!framed && options.ids.contains(0));
    return !chosen || find_dialect(source.info.protocol) == nullptr;
  });
  if (sources.empty()) {
    throw Error({options.snapshot, "no source of the buffer " + buffer.name + " has such an ID",
                 "`unspool info` lists the trace IDs; write one in hex after 0x"});
  }
  std::ranges::stable_sort(sources, {}, [](const Source& source) { return source.info.trace_id; });
  for (const Source& source : sources) {
    const uint32_t id = source.info.trace_id.value_or(0);
    Stream& stream =
        streams.emplace_back(Stream{find_dialect(source.info.protocol), id, framed ? id : 0});
    for_each_chunk(source, [&](const Chunk& chunk) {
      if (!chunk.bytes.empty()) stream.first_offset = chunk.offset(0);
      return chunk.bytes.empty();
    });
  }

  std::vector<Buffer> parts;
  for (const std::string& path : buffer.paths) parts.push_back(Buffer::map(path));
  raw = std::make_shared<PlainStream>(std::move(parts));
  if (!framed || layout.framing == coresight::Framing::kMemory) return;
  ChunkStorage storage;
  const Chunk head = raw->read(0, std::min<uint64_t>(raw->end(), coresight::kLayoutBytes), storage);
  if (const auto port = coresight::find_port_layout(head.bytes)) layout.skip = port->skip;
}

Capture Session::only(size_t source) const {
  auto one = std::make_shared<CaptureData>();
  one->sources = {data->sources[source]};
  return Capture(one);
}

std::string_view Session::detail(size_t source, std::string_view name) const {
  for (const auto& [key, value] : data->sources[source].info.details)
    if (key == name) return value;
  return {};
}

}  // namespace unspool::lister
