#include <algorithm>
#include <string>
#include <vector>

#include "analysis/places.h"
#include "output/json_document.h"
#include "output/profile/rows.h"

namespace unspool {
namespace {

Json describe(const Loss& loss, const Capture& capture, const Places& places) {
  Json result = {{"cause", name(loss.first.cause)},
                 {"faults", loss.faults},
                 {"bytes", loss.bytes},
                 {"source", capture.sources()[loss.source].name},
                 {"offset", loss.offset}};
  if (loss.image) result["image"] = places.image(*loss.image).name;
  if (loss.first.has_address) {
    result["lowest_address"] = json_hex(loss.lowest_address);
    result["highest_address"] = json_hex(loss.highest_address);
  }
  return result;
}

Json start_profile(uint64_t instructions, uint64_t no_path_instructions, uint64_t samples,
                   const InputTotals& inputs, const Capture& capture, const Account& account) {
  Json document = {{"version", kJsonVersion},
                   {"instructions", instructions},
                   {"no_path_instructions", no_path_instructions},
                   {"samples", samples},
                   {"trace_bytes", inputs.trace_bytes},
                   {"faults", inputs.faults},
                   {"lost_bytes", inputs.lost_bytes}};
  if (inputs.inputs > 1) {
    document["inputs"] = inputs.inputs;
    return document;
  }
  const Places places(capture.code());
  Json& losses = document["losses"] = Json::array();
  for (const Loss& loss : account.losses) losses.push_back(describe(loss, capture, places));
  return document;
}

Json identify(const ImageInfo& image) {
  Json result = {{"name", image.name}};
  if (!image.build_id.empty()) result["build_id"] = image.build_id;
  return result;
}

std::string key_of(CostKind kind, bool time_in_ticks) {
  return (kind == CostKind::kTime ? "time_" : "") + std::string(unit_of(kind, time_in_ticks));
}

Json describe(const Latency& latency, bool time_in_ticks) {
  const CallPlace& at = latency.slowest;
  Json slowest = {{"input", at.input},
                  {"source", at.source},
                  {"offset", at.offset},
                  {"instruction", at.instruction}};
  if (at.time) slowest[key_of(CostKind::kTime, time_in_ticks)] = *at.time;
  return {{"calls", latency.calls}, {"least", latency.least}, {"median", latency.median},
          {"p99", latency.p99},     {"most", latency.most},   {"slowest", slowest}};
}

}  // namespace

void write_profile_json(const Capture& capture, const Profile& profile, Sink& sink) {
  const std::vector<ImageInfo> images = images_of(capture, profile);
  Json document = start_profile(profile.instructions, profile.no_path_instructions, profile.samples,
                                inputs_of(capture, profile), capture, profile.account);
  const auto put_counts = [&](Json& entry, const auto& counted) {
    entry["instructions"] = counted.instructions;
    if (profile.samples != 0) entry["samples"] = counted.samples;
  };
  for (const char* list : {"functions", "images"}) document[list] = Json::array();
  Json& functions = document["functions"];
  for (const FunctionCount& function : profile.functions) {
    Json& entry = functions.emplace_back();
    entry["name"] = function.name;
    entry["address"] = json_hex(function.address);
    put_counts(entry, function);
    if (!function.symbol.empty()) entry["symbol"] = function.symbol;
    if (function.image) entry["image"] = images[*function.image].name;
  }
  for (const ImageCount& counted : counts_by_image(profile))
    if (counted.image)
      put_counts(document["images"].emplace_back(identify(images[*counted.image])), counted);
  for (const LineCount& line : profile.lines) {
    Json& entry = document["lines"].emplace_back();
    if (!line.file.empty()) entry = {{"file", line.file}, {"line", line.line}};
    entry["function"] = line.function;
    put_counts(entry, line);
    if (profile.line_cost != CostKind::kInstructions)
      entry[key_of(profile.line_cost, profile.time_in_ticks)] = line.time;
  }
  write_document(document, sink);
}

void write_profile_json(const Capture& capture, const CallProfile& profile, Sink& sink) {
  const auto pathless = std::ranges::find_if(profile.functions, [](const FunctionProfile& each) {
    return each.marker && each.name == "[path unknown]";
  });
  Json document =
      start_profile(profile.total.instructions,
                    pathless != profile.functions.end() ? pathless->self.instructions : 0, 0,
                    profile.inputs, capture, profile.account);
  const std::vector<CostKind> kinds = kinds_of(profile);
  const auto put_cost = [&](Json& entry, const Cost& cost) {
    for (const CostKind kind : kinds) entry[key_of(kind, profile.time_in_ticks)] = cost[kind];
  };
  put_cost(document, profile.total);
  if (profile.has(CostKind::kTime)) document["timed_instructions"] = profile.timed_instructions;
  if (profile.has(CostKind::kCycles))
    document["cycle_counted_instructions"] = profile.cycle_counted_instructions;

  for (const char* list : {"functions", "images", "threads"}) document[list] = Json::array();
  for (const FunctionProfile& function : profile.functions) {
    Json entry = {{"name", function.name}, {"address", json_hex(function.address)}};
    put_cost(entry, function.self);
    put_cost(entry["inclusive"], function.inclusive);
    entry["calls"] = function.calls;
    entry["cut_calls"] = function.cut_calls;
    if (!function.symbol.empty()) entry["symbol"] = function.symbol;
    if (function.image) entry["image"] = profile.images[*function.image].info.name;
    for (size_t kind = 0; kind < function.latency.size(); ++kind)
      if (function.latency[kind].calls != 0)
        entry["latency"][key_of(static_cast<CostKind>(kind), profile.time_in_ticks)] =
            describe(function.latency[kind], profile.time_in_ticks);
    document["functions"].push_back(std::move(entry));
  }
  for (const ImageProfile& image : profile.images) {
    Json& entry = document["images"].emplace_back(identify(image.info));
    put_cost(entry, image.self);
    put_cost(entry["inclusive"], image.inclusive);
    entry["calls"] = image.calls;
  }
  for (const ThreadProfile& thread : profile.threads) {
    Json& entry = document["threads"].emplace_back();
    entry["name"] = thread.name;
    put_cost(entry, thread.cost);
    entry["calls"] = thread.calls;
  }
  write_document(document, sink);
}

}  // namespace unspool
