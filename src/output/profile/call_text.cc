// The tables of a profile that has call stacks.
#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "analysis/places.h"
#include "output/profile/rows.h"
#include "output/put.h"
#include "output/style.h"

namespace unspool {
namespace {

struct CallRow {
  Cost self;
  std::optional<Cost> inclusive;
  std::optional<uint64_t> calls;
  uint64_t cut_calls = 0;
  std::string image;
  std::string name;
};

std::string image_cell(const CallProfile& profile, const FunctionProfile& function) {
  return function.image && profile.images.size() > 1
             ? image_name(profile.images[*function.image].info)
             : "";
}

std::vector<CallRow> call_rows(const CallProfile& profile, ProfileBy by) {
  std::vector<CallRow> rows;
  if (by == ProfileBy::kThread) {
    for (const ThreadProfile& thread : profile.threads)
      rows.push_back({.self = thread.cost, .calls = thread.calls, .name = thread.name});
  } else if (by == ProfileBy::kImage) {
    Cost rest = profile.total;
    for (const ImageProfile& image : profile.images) {
      rows.push_back({image.self, image.inclusive, image.calls, 0, "", image.info.name});
      rest = rest - image.self;
    }
    if (rest != Cost()) rows.push_back({.self = rest, .name = kNoImage});
  } else {
    for (const FunctionProfile& function : profile.functions)
      if (function.inclusive != Cost() || function.calls != 0)
        rows.push_back({function.self, function.inclusive, function.calls, function.cut_calls,
                        image_cell(profile, function), function.name});
  }
  return rows;
}

void write_costs(const CallProfile& profile, Sink& sink, const ProfileTextOptions& options,
                 const Palette& palette) {
  std::vector<CallRow> rows = call_rows(profile, options.by);
  std::ranges::stable_sort(rows, std::ranges::greater(), [&](const CallRow& row) {
    return row.inclusive.value_or(row.self)[options.cost];
  });
  if (rows.size() > options.rows) {
    CallRow rest{.calls = 0, .name = fmt::format("[{} more]", grouped(rows.size() - options.rows))};
    for (const CallRow& row : std::span(rows).subspan(options.rows)) {
      rest.self += row.self;
      *rest.calls += row.calls.value_or(0);
      rest.cut_calls += row.cut_calls;
    }
    rows.resize(options.rows);
    rows.push_back(rest);
  }

  const bool threads = options.by == ProfileBy::kThread;
  const std::vector<CostKind> kinds = kinds_of(profile);
  std::vector<Table::Column> columns;
  for (const CostKind kind : kinds) {
    const std::string unit(unit_of(kind, profile.time_in_ticks));
    const std::string after = kind == CostKind::kInstructions ? "" : " " + unit;
    columns.insert(columns.end(), {{"inclusive" + after, true},
                                   {"share", true},
                                   {threads ? unit : "self" + after, true},
                                   {"share", true}});
  }
  const char* subject = threads ? "thread" : options.by == ProfileBy::kImage ? "image" : "function";
  columns.insert(columns.end(), {{"calls", true}, {"cut", true}, {"image"}, {subject}});
  Table table(std::move(columns));
  for (const CallRow& row : rows) {
    std::vector<std::string> cells;
    for (const CostKind kind : kinds) {
      for (const std::optional<Cost>& cost : {row.inclusive, std::optional(row.self)}) {
        cells.push_back(cost ? grouped((*cost)[kind]) : "");
        cells.push_back(
            cost && kind == options.cost ? percentage((*cost)[kind], profile.total[kind]) : "");
      }
    }
    cells.insert(cells.end(),
                 {row.calls ? grouped(*row.calls) : "",
                  row.cut_calls != 0 ? grouped(row.cut_calls) : "", row.image, row.name});
    table.add(std::move(cells));
  }
  table.write(sink, palette);
  if (std::ranges::any_of(rows, &CallRow::cut_calls))
    sink << "\nA cut call began or ended out of sight, or has a gap. Only what was seen counts.\n";
}

// As --time takes it.
std::string time_cell(const CallProfile& profile, std::optional<uint64_t> time) {
  constexpr uint64_t kBillion = 1'000'000'000;
  if (!time) return {};
  if (profile.time_in_ticks) return std::to_string(*time);
  return fmt::format("{}.{:09}", *time / kBillion, *time % kBillion);
}

void write_latency(const CallProfile& profile, Sink& sink, const ProfileTextOptions& options,
                   const Palette& palette) {
  const auto kind = static_cast<size_t>(options.cost);
  std::vector<const FunctionProfile*> rows;
  for (const FunctionProfile& function : profile.functions)
    if (!function.latency.empty() && function.latency[kind].calls != 0) rows.push_back(&function);
  std::ranges::stable_sort(rows, std::ranges::greater(), [&](const FunctionProfile* function) {
    return function->inclusive[options.cost];
  });

  Table table({{"calls", true},
               {"left out", true},
               {"median", true},
               {"99%", true},
               {"slowest", true},
               {"input", true},
               {"--from", true},
               {"time", true},
               {"offset"},
               {"image"},
               {"function"}});
  const size_t shown = std::min(rows.size(), options.rows);
  for (const FunctionProfile* function : std::span(rows).first(shown)) {
    const Latency& latency = function->latency[kind];
    const CallPlace& at = latency.slowest;
    table.add({grouped(latency.calls),
               function->calls != latency.calls ? grouped(function->calls - latency.calls) : "",
               grouped(latency.median), grouped(latency.p99), grouped(latency.most),
               profile.inputs.inputs > 1 ? std::to_string(at.input + 1) : "",
               std::to_string(at.instruction), time_cell(profile, at.time),
               fmt::format("{}+{:#x}", at.source, at.offset), image_cell(profile, *function),
               function->name});
  }
  sink << "Each call's " << unit_of(options.cost, profile.time_in_ticks)
       << ", with its callees', and where the slowest began:\n\n";
  table.write(sink, palette);
  if (shown < rows.size()) sink << "  [" << grouped(rows.size() - shown) << " more]\n";
}

}  // namespace

void write_profile_text(const CallProfile& profile, Sink& sink, const ProfileTextOptions& options) {
  const Palette palette = Palette::of(options.colour);
  sink << palette.bold << counted(profile.total.instructions, "instruction") << palette.plain
       << describe(profile.inputs) << "\n";
  for (const auto& [kind, known] : {std::pair(CostKind::kTime, profile.timed_instructions),
                                    {CostKind::kCycles, profile.cycle_counted_instructions}})
    if (profile.has(kind))
      sink << grouped(profile.total[kind]) << " " << unit_of(kind, profile.time_in_ticks)
           << ", known for " << percentage(known, profile.total.instructions)
           << " of the instructions\n";
  sink << "\n";
  (options.latency ? write_latency : write_costs)(profile, sink, options, palette);
}

}  // namespace unspool
