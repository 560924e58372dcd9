#include <vector>

#include "output/info.h"
#include "output/json_document.h"
#include "unspool/summary.h"

namespace unspool {
namespace {

Json describe(const SourceInfo& source) {
  Json result = {{"name", source.name},
                 {"protocol", source.protocol},
                 {"buffer", source.buffer},
                 {"file", source.file}};
  if (source.trace_id) result["trace_id"] = *source.trace_id;
  if (source.cpu) result["cpu"] = *source.cpu;
  if (source.ticks_per_second != 0) result["ticks_per_second"] = source.ticks_per_second;
  Json& details = result["details"] = Json::object();
  for (const auto& [key, value] : source.details) details[key] = value;
  return result;
}

Json describe(const ImageInfo& image, const AddressSpans& spans) {
  Json result = {{"name", image.name}, {"status", name(image.status)}};
  if (!image.path.empty()) result["path"] = image.path;
  if (!image.build_id.empty()) result["build_id"] = image.build_id;
  Json& mappings = result["mappings"] = Json::array();
  for (const auto& [start, end] : spans)
    mappings.push_back({{"start", json_hex(start)}, {"end", json_hex(end)}});
  return result;
}

}  // namespace

void write_info_json(const Capture& capture, Sink& sink) {
  Json document = {
      {"version", kJsonVersion}, {"kind", capture.kind()}, {"trace_bytes", capture.trace_bytes()}};
  for (const char* list : {"sources", "images", "problems"}) document[list] = Json::array();
  for (const SourceInfo& source : capture.sources())
    document["sources"].push_back(describe(source));
  const std::vector<ImageInfo> images = capture.code().images();
  const std::vector<AddressSpans> spans = spans_by_image(capture.code());
  for (size_t i = 0; i < images.size(); ++i)
    document["images"].push_back(describe(images[i], spans[i]));
  for (const auto& [place, cause, cure] : capture.problems())
    document["problems"].push_back({{"place", place}, {"cause", cause}, {"remedy", cure}});
  write_document(document, sink);
}

}  // namespace unspool
