#include <absl/strings/str_replace.h>
#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <nlohmann/json.hpp>
#include <span>

#include "analysis/places.h"
#include "output/account.h"
#include "output/info.h"
#include "output/report/contents.h"
#include "output/style.h"
#include "unspool/text.h"

namespace unspool::report {
namespace {

using nlohmann::json;

constexpr size_t kMostFindings = 100;
constexpr size_t kMostNameBytes = 2048;

// Every string from the input goes through this, or was made printable before.
std::string page_text(std::string_view text) {
  return printable(first_bytes(text, kMostNameBytes)) + (text.size() > kMostNameBytes ? "…" : "");
}

template <typename Items, typename Value>
json column(const Items& items, Value value) {
  json values = json::array();
  for (const auto& item : items) values.push_back(std::invoke(value, item));
  return values;
}

json ratio(const Ratio& counts) { return json::array({counts.run, counts.total}); }

json finding(std::string_view cause, std::string_view detail, std::string_view remedy) {
  return {
      {"cause", page_text(cause)}, {"detail", page_text(detail)}, {"remedy", page_text(remedy)}};
}

json health_of(const Capture& capture, const Account& account, const Places& places) {
  const auto losses =
      std::span(account.losses).first(std::min(account.losses.size(), kMostFindings));
  const auto problems =
      capture.problems().first(std::min(capture.problems().size(), kMostFindings));
  const auto of_loss = [&](const Loss& loss) {
    const Advice advice = advise(loss, places);
    return finding(advice.cause, cost_and_place(capture, loss), advice.remedy);
  };
  const auto of_problem = [](const Problem& each) {
    return finding(each.cause, each.place, each.remedy);
  };
  return {{"faults", account.faults},
          {"headline", account.faults == 0 ? "" : headline(capture, account)},
          {"losses", column(losses, of_loss)},
          {"warnings", column(problems, of_problem)},
          {"unlisted",
           account.losses.size() - losses.size() + capture.problems().size() - problems.size()}};
}

json source_row(const SourceInfo& source) {
  return {{"name", page_text(source.name)},
          {"protocol", source.protocol},
          {"details", page_text(details_of(source))}};
}

json images_of(const Code& code, const Places& places) {
  json rows = json::array();
  for (const ImageInfo& image : code.images()) {
    rows.push_back({{"name", page_text(places.image_name(static_cast<uint32_t>(rows.size())))},
                    {"path", page_text(image.name)},
                    {"status", name(image.status)},
                    {"buildId", page_text(image.build_id)}});
  }
  return rows;
}

json functions_of(const Contents& contents) {
  const std::vector<FunctionRow>& rows = contents.functions.rows;
  const auto address = [](const FunctionRow& row) {
    return row.marker ? "" : fmt::format("{:#x}", row.address);
  };
  const auto measure = [](const Measure& each) {
    return json{{"title", each.title},
                {"help", each.help},
                {"unit", each.unit},
                {"whole", each.whole},
                {"values", each.values}};
  };
  return {{"name", column(rows, [](const FunctionRow& row) { return page_text(row.name); })},
          {"address", column(rows, address)},
          {"image", column(rows, [](auto& row) { return row.image ? int64_t{*row.image} : -1; })},
          {"file", column(contents.entries, &EntryLine::file)},
          {"line", column(contents.entries, &EntryLine::line)},
          {"measures", column(contents.functions.measures, measure)}};
}

json flame_of(const Flame& flame) {
  std::vector<uint32_t> depths;
  for (const FlameNode& node : flame.nodes)
    depths.push_back(depths.empty() ? 0 : depths[node.parent] + 1);
  const auto subject = [](const FlameNode& node) {
    return node.subject.row ? json(*node.subject.row) : json(page_text(node.subject.label));
  };
  return {{"unit", flame.unit},
          {"stacks", flame.stacks},
          {"depth", depths},
          {"subject", column(flame.nodes, subject)},
          {"total", column(flame.nodes, &FlameNode::total)},
          {"self", column(flame.nodes, &FlameNode::self)},
          {"folded", flame.folded}};
}

json listing_of(const ListedFile& listed) {
  const FileCoverage& file = *listed.coverage;
  json outcomes = json::object();
  for (const LineCoverage& line : file.lines) {
    if (line.branches.empty() || line.count == 0) continue;
    outcomes[std::to_string(line.number)] = column(line.branches, [](const BranchCoverage& each) {
      return json::array({each.taken, each.not_taken});
    });
  }
  const auto excerpt = [](const Excerpt& each) {
    return json::array({each.first_line, each.lines});
  };
  return {{"path", page_text(file.path)},
          {"lines", ratio(file.totals.lines)},
          {"branches", ratio(file.totals.branches)},
          {"withheld", page_text(listed.withheld)},
          {"number", column(file.lines, &LineCoverage::number)},
          {"count", column(file.lines, &LineCoverage::count)},
          {"outcomes", std::move(outcomes)},
          {"excerpts", column(listed.excerpts, excerpt)}};
}

json coverage_of(const Contents& contents) {
  if (!contents.wants_coverage) return nullptr;
  const Coverage& coverage = contents.coverage;
  const CoverageTotals totals = coverage.is_whole() ? coverage.totals() : CoverageTotals{};
  return {{"lines", ratio(totals.lines)},
          {"branches", ratio(totals.branches)},
          {"instructions", ratio(totals.instructions)},
          {"caveat", describe(coverage.gaps)},
          {"systemLibraries", coverage.system_libraries.size()}};
}

json timeline_of(const Glance& glance) {
  using Item = Glance::Item;
  const auto track = [](const Glance::Track& each) {
    constexpr const char* kKinds[] = {"calls", "marks", "counter"};
    return json{{"kind", kKinds[static_cast<size_t>(each.kind)]},
                {"title", page_text(each.title)},
                {"start", column(each.items, &Item::start)},
                {"length", column(each.items, &Item::length)},
                {"depth", column(each.items, &Item::depth)},
                {"subject", column(each.items, &Item::subject)}};
  };
  return {{"unit", glance.unit ? json(*glance.unit) : json()},
          {"length", glance.length},
          {"names", column(glance.names, page_text)},
          {"tracks", column(glance.tracks, track)},
          {"events", glance.events},
          {"notes", glance.notes}};
}

}  // namespace

std::string page_data(const Contents& contents) {
  const Capture& capture = contents.capture;
  const Places places(capture.code());
  const json data = {{"title", page_text(contents.title)},
                     {"kind", page_text(capture.kind())},
                     {"traceSize", byte_size(capture.trace_bytes())},
                     {"instructions", contents.profile.instructions},
                     {"samples", contents.profile.samples},
                     {"health", health_of(capture, contents.profile.account, places)},
                     {"sources", column(capture.sources(), source_row)},
                     {"images", images_of(capture.code(), places)},
                     {"functions", functions_of(contents)},
                     {"flames", column(contents.functions.flames, flame_of)},
                     {"coverage", coverage_of(contents)},
                     {"files", column(contents.files, listing_of)},
                     {"timeline", timeline_of(contents.timeline)}};
  return absl::StrReplaceAll(data.dump(-1, ' ', false, json::error_handler_t::replace),
                             {{"<", "\\u003c"}});
}

}  // namespace unspool::report
