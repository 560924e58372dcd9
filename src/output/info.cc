#include "output/info.h"

#include <fmt/core.h>

#include "code/code_map.h"
#include "output/put.h"
#include "output/style.h"
#include "unspool/summary.h"
#include "unspool/text.h"

namespace unspool {
namespace {

void write_sources(const Capture& capture, Sink& sink, const Palette& palette) {
  Table table(
      {{"source"}, {"protocol"}, {"buffer"}, {"trace ID", true}, {"CPU", true}, {"details"}});
  for (const SourceInfo& source : capture.sources()) {
    table.add({source.name, source.protocol, source.buffer,
               source.trace_id ? fmt::format("{:#x}", *source.trace_id) : "",
               source.cpu ? std::to_string(*source.cpu) : "", details_of(source)});
  }
  table.write(sink, palette);
}

std::string describe(const AddressSpans& spans) {
  if (spans.empty()) return {};
  const auto [start, end] = *spans.begin();
  return fmt::format("{:#x}{}{}", start, end > start ? fmt::format("-{:#x}", end) : "",
                     spans.size() > 1 ? fmt::format(" and {} more", spans.size() - 1) : "");
}

void write_images(const Code& code, Sink& sink, const Palette& palette) {
  const std::vector<ImageInfo> images = code.images();
  if (images.empty()) return sink.write("  no images of code\n");
  const std::vector<AddressSpans> spans = spans_by_image(code);
  Table table({{"image"}, {"status"}, {"mapped at"}, {"build ID"}, {"path"}});
  for (size_t i = 0; i < images.size(); ++i) {
    const ImageInfo& image = images[i];
    table.add({image.name, std::string(name(image.status)), describe(spans[i]), image.build_id,
               image.path == image.name ? "" : image.path},
              image.status == ImageStatus::kFound ? "" : palette.red);
  }
  table.write(sink, palette);
}

}  // namespace

std::vector<AddressSpans> spans_by_image(const Code& code) {
  std::vector<AddressSpans> spans(code.images().size());
  for (SpaceId space = 0; space < code.space_count(); ++space)
    for (const MappingInfo& mapping : CodeMap::of(code).changed_mappings(space))
      spans[mapping.image].emplace(mapping.start, mapping.end);
  return spans;
}

std::string details_of(const SourceInfo& source) {
  std::string details;
  for (const auto& [key, value] : source.details)
    details += fmt::format("{}{}: {}", details.empty() ? "" : "; ", key, value);
  return details;
}

std::string_view name(ImageStatus status) {
  if (status == ImageStatus::kFound) return "found";
  return status == ImageStatus::kMissing ? "missing" : "mismatched";
}

void write_info_text(const Capture& capture, Sink& sink, bool colour) {
  const Palette palette = Palette::of(colour);
  sink << palette.bold << printable(capture.kind()) << palette.plain << ": "
       << counted(capture.sources().size(), "source") << ", "
       << (capture.trace_bytes() == 0 ? "and the trace is empty"
                                      : byte_size(capture.trace_bytes()) + " of trace")
       << "\n\n";
  if (!capture.sources().empty()) {
    write_sources(capture, sink, palette);
    sink << "\n";
  }
  write_images(capture.code(), sink, palette);
}

}  // namespace unspool
