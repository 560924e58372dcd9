// Cobertura's XML, by coverage-04.dtd: a directory is a package, and a file a class.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <pugixml.hpp>

#include "output/coverage/paths.h"
#include "unspool/coverage.h"
#include "unspool/text.h"

namespace unspool {
namespace {

using Node = pugi::xml_node;

// XML has no way to write control characters, or bytes that are not UTF-8.
void set(Node node, const char* name, const std::string& text) {
  node.append_attribute(name) = printable(text).c_str();
}

void set(Node node, const char* name, uint64_t number) { set(node, name, std::to_string(number)); }

void set_rates(Node node, const CoverageTotals& totals) {
  const auto rate = [](const Ratio& ratio) {
    // Rounded down, so that 1 means all.
    const uint64_t parts = ratio.total == 0 ? 10'000 : 10'000 * ratio.run / ratio.total;
    return fmt::format("{}.{:04}", parts / 10'000, parts % 10'000);
  };
  set(node, "line-rate", rate(totals.lines));
  set(node, "branch-rate", rate(totals.branches));
  set(node, "complexity", "0");
}

std::string share(const Ratio& ratio) { return fmt::format("{}%", 100 * ratio.run / ratio.total); }

CoverageTotals add_line(Node lines, const LineCoverage& line) {
  CoverageTotals totals;
  totals.lines.add(line.count != 0);
  Node node = lines.append_child("line");
  set(node, "number", line.number);
  set(node, "hits", line.count);
  set(node, "branch", line.branches.empty() ? "false" : "true");
  if (line.branches.empty()) return totals;

  Node conditions = node.append_child("conditions");
  for (size_t i = 0; i < line.branches.size(); ++i) {
    const Node condition = conditions.append_child("condition");
    set(condition, "number", i);
    set(condition, "type", "jump");
    set(condition, "coverage", share(line.branches[i].ratio()));
    totals.branches += line.branches[i].ratio();
  }
  set(node, "condition-coverage",
      fmt::format("{} ({}/{})", share(totals.branches), totals.branches.run,
                  totals.branches.total));
  return totals;
}

void add_class(Node classes, const FileCoverage& file, const std::string& path) {
  Node node = classes.append_child("class");
  set(node, "name", path);
  set(node, "filename", path);
  set_rates(node, file.totals);
  Node methods = node.append_child("methods");
  for (const SourceFunction& function : file.functions) {
    Node method = methods.append_child("method");
    set(method, "name", demangle(function.symbol));
    set(method, "signature", "");
    const Node lines = method.append_child("lines");
    CoverageTotals totals;
    for (const uint32_t number : function.lines) {
      const auto line = std::ranges::lower_bound(file.lines, number, {}, &LineCoverage::number);
      if (line != file.lines.end()) totals += add_line(lines, *line);
    }
    set_rates(method, totals);
  }
  const Node lines = node.append_child("lines");
  for (const LineCoverage& line : file.lines) add_line(lines, line);
}

struct SinkWriter final : pugi::xml_writer {
  explicit SinkWriter(Sink& to) : sink(to) {}
  void write(const void* data, size_t size) override {
    sink.write({static_cast<const char*>(data), size});
  }
  Sink& sink;
};

}  // namespace

void write_coverage_cobertura(const Coverage& coverage, Sink& sink) {
  pugi::xml_document document;
  if (coverage.gaps.any())
    document.append_child(pugi::node_comment).set_value(describe(coverage.gaps).c_str());
  Node root = document.append_child("coverage");
  const CoverageTotals totals = coverage.totals();
  set_rates(root, totals);
  set(root, "lines-covered", totals.lines.run);
  set(root, "lines-valid", totals.lines.total);
  set(root, "branches-covered", totals.branches.run);
  set(root, "branches-valid", totals.branches.total);
  set(root, "version", "unspool");
  set(root, "timestamp", "0");  // so that the same trace gives the same file

  const std::string directory = common_directory(coverage.files);
  root.append_child("sources").append_child("source").text() =
      directory.empty() ? "." : printable(directory).c_str();
  std::map<std::string, std::vector<const FileCoverage*>> by_directory;
  for (const FileCoverage& file : coverage.files) {
    const std::string path = file.path.substr(directory.size());
    const size_t slash = path.rfind('/');
    by_directory[slash == std::string::npos ? "." : path.substr(0, slash)].push_back(&file);
  }
  Node packages = root.append_child("packages");
  for (const auto& [name, files] : by_directory) {
    Node package = packages.append_child("package");
    set(package, "name", name);
    const Node classes = package.append_child("classes");
    CoverageTotals sum;
    for (const FileCoverage* file : files) {
      add_class(classes, *file, file->path.substr(directory.size()));
      sum += file->totals;
    }
    set_rates(package, sum);
  }
  SinkWriter writer(sink);
  document.save(writer, " ");
}

}  // namespace unspool
