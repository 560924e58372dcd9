// The tables of a profile that was counted.
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "analysis/places.h"
#include "output/profile/rows.h"
#include "output/put.h"
#include "output/style.h"

namespace unspool {
namespace {

std::string totals(const Profile& profile) {
  const std::string exact = counted(profile.instructions, "instruction");
  const std::string sampled = counted(profile.samples, "sample") + " of the program counter";
  if (profile.samples == 0) return exact;
  return profile.instructions == 0 ? sampled : exact + " and " + sampled;
}

struct CountedRow {
  uint64_t instructions = 0;
  uint64_t samples = 0;
  uint64_t time = 0;
  std::string address;
  std::string image;
  std::string function;
  std::string line;

  void operator+=(const CountedRow& more) {
    instructions += more.instructions;
    samples += more.samples;
    time += more.time;
  }
};

std::vector<CountedRow> counted_rows(const Profile& profile, const std::vector<ImageInfo>& images,
                                     ProfileBy by) {
  std::vector<CountedRow> rows;
  if (by == ProfileBy::kLine) {
    for (const auto& [file, line, function, instructions, samples, time] : profile.lines)
      rows.push_back({instructions, samples, time, "", "", function,
                      file.empty() ? "" : fmt::format("{}:{}", file, line)});
  } else if (by == ProfileBy::kImage) {
    for (const auto& [image, instructions, samples] : counts_by_image(profile))
      rows.push_back({instructions, samples, 0, "", image ? images[*image].name : kNoImage});
  } else {
    std::set<uint32_t> used;
    for (const FunctionCount& function : profile.functions)
      if (function.image) used.insert(*function.image);
    for (const FunctionCount& function : profile.functions) {
      const bool placed = function.image || function.address != 0;
      rows.push_back({function.instructions, function.samples, 0,
                      placed ? fmt::format("{:x}", function.address) : "",
                      function.image && used.size() > 1 ? image_name(images[*function.image]) : "",
                      function.name});
    }
  }
  return rows;
}

}  // namespace

void write_profile_text(const Capture& capture, const Profile& profile, Sink& sink,
                        const ProfileTextOptions& options) {
  const Palette palette = Palette::of(options.colour);
  std::vector<CountedRow> rows = counted_rows(profile, images_of(capture, profile), options.by);
  CountedRow all;
  for (const CountedRow& row : rows) all += row;
  if (rows.size() > options.rows) {
    CountedRow rest;
    (options.by == ProfileBy::kImage ? rest.image : rest.function) =
        fmt::format("[{} more]", grouped(rows.size() - options.rows));
    for (const CountedRow& row : std::span(rows).subspan(options.rows)) rest += row;
    rows.resize(options.rows);
    rows.push_back(rest);
  }

  Table table({{std::string(unit_of(profile.line_cost, profile.time_in_ticks)), true},
               {"share", true},
               {"instructions", true},
               {"share", true},
               {"so far", true},
               {"samples", true},
               {"share", true},
               {"address", true},
               {"image"},
               {"line"},
               {"function"}});
  const auto number = [](uint64_t part, uint64_t whole) { return whole != 0 ? grouped(part) : ""; };
  const auto share = [](uint64_t part, uint64_t whole) {
    return whole != 0 ? percentage(part, whole) : "";
  };
  uint64_t so_far = 0;
  for (const CountedRow& row : rows) {
    so_far += row.instructions;
    table.add({number(row.time, all.time), share(row.time, all.time),
               number(row.instructions, all.instructions),
               share(row.instructions, all.instructions), share(so_far, all.instructions),
               number(row.samples, all.samples), share(row.samples, all.samples), row.address,
               row.image, row.line, row.function});
  }
  sink << palette.bold << totals(profile) << palette.plain << describe(inputs_of(capture, profile))
       << "\n\n";
  table.write(sink, palette);
}

}  // namespace unspool
