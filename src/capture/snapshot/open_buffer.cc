#include "capture/snapshot/open_buffer.h"

#include <fmt/core.h>

#include <algorithm>
#include <string>
#include <utility>

#include "capture/frame_problems.h"
#include "protocol/coresight/layout.h"

namespace unspool::snapshot {

using coresight::Framing;

namespace {

// A longer buffer is only sampled for trace IDs, so that decoding can start at once.
constexpr uint64_t kSurveyBytes = 1 << 20;

Framing framing_of(const IniEntry& format) {
  if (same_name(format.value, "source_data")) return Framing::kNone;
  if (same_name(format.value, "coresight")) return Framing::kMemory;
  if (same_name(format.value, "dstream_coresight")) return Framing::kDstream;
  throw Error({format.place, fmt::format("there is no buffer format \"{}\"", format.value),
               "use coresight, dstream_coresight or source_data"});
}

}  // namespace

OpenBuffer open_buffer(const TraceBuffer& described, std::optional<Framing> told,
                       std::vector<Problem>& problems) {
  std::vector<Buffer> parts;
  parts.reserve(described.paths.size());
  for (const std::string& path : described.paths) parts.push_back(Buffer::map(path));
  OpenBuffer buffer{std::make_shared<PlainStream>(std::move(parts)),
                    told ? *told : framing_of(described.format)};
  const std::string& file = described.paths.front();
  const uint64_t size = buffer.raw->end();
  if (size == 0) {
    problems.push_back({file, fmt::format("the buffer {} is empty", described.name),
                        "check that tracing was on, and that the buffer was flushed"});
  }
  if (buffer.framing == Framing::kNone) return buffer;

  // "coresight" stands for what a trace port sent, too.
  ChunkStorage storage;
  const Bytes head =
      buffer.raw->read(0, std::min<uint64_t>(size, coresight::kLayoutBytes), storage).bytes;
  coresight::Layout layout{buffer.framing};
  if (const auto port = coresight::find_port_layout(head)) {
    if (layout.framing == Framing::kMemory && !told) layout = *port;
    if (layout.framing != Framing::kMemory) layout.skip = port->skip;
  }
  buffer.framing = layout.framing;
  buffer.frames = coresight::FramedBuffer::make(buffer.raw, layout.framing, layout.skip);
  buffer.survey = buffer.frames->survey(kSurveyBytes);
  if (buffer.survey.cut_bytes != 0)
    problems.push_back(cut_frame(file, size, buffer.survey.cut_bytes));
  if (size != 0 && size <= kSurveyBytes && buffer.survey.ids().empty()) {
    problems.push_back({file, "no frame holds trace of any source",
                        "if the formatter was off, write format=source_data"});
  }
  return buffer;
}

}  // namespace unspool::snapshot
