#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "output/json.h"
#include "unspool/doctor.h"

namespace unspool {
namespace {
namespace diagnosis_json {

using Json = nlohmann::ordered_json;

std::string address(uint64_t value) { return fmt::format("{:#x}", value); }

Json of(const TracePlace& place) {
  return {{"source", place.source}, {"file", place.file}, {"offset", place.offset}};
}

Json of(const Problem& problem) {
  return {{"place", problem.place}, {"cause", problem.cause}, {"remedy", problem.remedy}};
}

Json of(const StreamFinding& stream) {
  Json result = Json::object();
  if (stream.trace_id) result["trace_id"] = *stream.trace_id;
  result["bytes"] = stream.bytes;
  result["confidence"] = name(stream.confidence);
  if (stream.protocol.empty()) return result;
  result["protocol"] = stream.protocol;
  result["settings"] = stream.settings;
  result["confirmed_by_code"] = stream.confirmed_by_code;
  result["rivals"] = stream.rivals;
  result["undecided"] = stream.undecided;
  return result;
}

Json of(const ImageFinding& image) {
  Json result = {{"name", image.name},
                 {"verdict", name(image.verdict)},
                 {"instructions", image.instructions},
                 {"contradictions", image.contradictions}};
  if (image.foreign) result["foreign"] = true;
  if (image.load_address) {
    result["load_address"] = address(*image.load_address);
    result["load_address_confidence"] = name(image.address_confidence);
  }
  if (const std::optional<Disagreement>& first = image.first_disagreement) {
    Json& entry = result["first_disagreement"] = of(first->at);
    entry["address"] = address(first->address);
    entry["place"] = first->place;
    if (!first->line.empty()) entry["line"] = first->line;
    entry["cause"] = first->cause;
    entry["way"] = first->way;
  }
  if (const std::optional<CodeShift>& shift = image.shift) {
    result["shift"] = {{"from", shift->from}, {"bytes", shift->bytes}};
    if (!shift->after.empty()) result["shift"]["after"] = shift->after;
  }
  return result;
}

Json of(const LossFinding& loss) {
  Json result = {{"cause", name(loss.cause)},
                 {"explanation", loss.explanation},
                 {"faults", loss.faults},
                 {"bytes", loss.bytes}};
  for (const TracePlace& place : loss.places) result["places"].push_back(of(place));
  if (!loss.image.empty()) result["image"] = loss.image;
  if (loss.lowest_address) {
    result["lowest_address"] = address(*loss.lowest_address);
    result["highest_address"] = address(loss.highest_address);
  }
  return result;
}

Json of(const Prescription& command) {
  return {{"command", shell_line(command.arguments)},
          {"arguments", command.arguments},
          {"sources", command.sources},
          {"instructions", command.instructions},
          {"messages", command.messages},
          {"faults", command.faults},
          {"confidence", name(command.confidence)}};
}

template <typename T>
Json all(const std::vector<T>& items) {
  Json list = Json::array();
  for (const T& item : items) list.push_back(of(item));
  return list;
}

}  // namespace diagnosis_json
}  // namespace

void write_diagnosis_json(const Diagnosis& diagnosis, Sink& sink) {
  using diagnosis_json::all;
  diagnosis_json::Json document = {{"version", kJsonVersion},
                                   {"input", diagnosis.input},
                                   {"trace_bytes", diagnosis.trace_bytes},
                                   {"sampled", diagnosis.sampled},
                                   {"confidence", name(diagnosis.confidence)}};
  if (!diagnosis.kind.empty()) document["kind"] = diagnosis.kind;
  if (!diagnosis.framing.empty()) {
    document["framing"] = diagnosis.framing;
    document["first_frame"] = diagnosis.first_frame;
  }
  document["streams"] = all(diagnosis.streams);
  document["images"] = all(diagnosis.images);
  document["losses"] = all(diagnosis.losses);
  document["problems"] = all(diagnosis.problems);
  document["commands"] = all(diagnosis.commands);
  document["regardless"] = all(diagnosis.regardless);
  if (!diagnosis.commands.empty())
    document["command"] = shell_line(diagnosis.commands.front().arguments);
  sink.write(document.dump(2, ' ', true, nlohmann::json::error_handler_t::replace) + "\n");
}

}  // namespace unspool
