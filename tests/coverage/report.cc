#include "report.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <stdexcept>

#include "support/process.h"

namespace unspool::test {

namespace fs = std::filesystem;

Report parse_lcov(const std::string& text) {
  Report report;
  std::string file;
  std::map<std::string, uint64_t> totals;
  std::map<std::string, uint32_t> declared;
  const auto count = [&](const std::string& tag, bool ran) {
    totals[tag + "F"] += 1;
    totals[tag + "H"] += ran;
  };
  for (const std::string& line : lines(text)) {
    const std::string tag = line.substr(0, line.find(':'));
    const std::string value = line.substr(line.find(':') + 1);
    const std::string last = value.substr(value.rfind(',') + 1);
    if (tag == "SF") {
      file = fs::path(value).filename();
      totals.clear();
    } else if (tag == "FN") {
      declared[last] = std::stoul(value);
    } else if (tag == "FNDA") {
      count("FN", (report.functions[{file, last}] = std::stoull(value)) != 0);
      report.functions_by_line[{file, declared.at(last)}] += std::stoull(value);
    } else if (tag == "DA") {
      count("L", (report.lines[{file, std::stoul(value)}] = std::stoull(last)) != 0);
    } else if (tag == "BRDA") {
      report.branches[{file, std::stoul(value)}].push_back(last);
      count("BR", last != "-" && last != "0");
    } else if (tag != "TN" && tag != "end_of_record" && totals[tag] != std::stoull(value)) {
      throw std::runtime_error(file + " has a wrong " + line);
    }
  }
  return report;
}

std::string coverage_output(const std::string& format, std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), {unspool_path(), "coverage", "--format", format});
  return output_of(arguments);
}

void add_annotated(const std::string& name, const std::string& text, Report& report) {
  for (const std::string& line : lines(text)) {
    const size_t colon = line.find(':');
    if (line[colon - 1] != '-')
      report.lines[{name, std::stoul(line.substr(colon + 1))}] =
          line[colon - 1] == '#' ? 0 : std::stoull(line);
  }
}

Report run_gcov(const std::string& gcov, const TempDir& dir) {
  std::vector<std::string> command = {gcov, "--json-format", "--stdout"};
  for (const fs::directory_entry& entry : fs::directory_iterator(dir.path()))
    if (entry.path().extension() == ".gcda") command.push_back(entry.path());
  Report report;
  for (const std::string& text : lines(output_of(command, {.directory = dir.path()}))) {
    const auto document = nlohmann::json::parse(text);
    for (const auto& file : document["files"]) {
      const std::string name = fs::path(file["file"].get<std::string>()).filename();
      for (const auto& line : file["lines"])
        report.lines[{name, line["line_number"]}] += line["count"].get<uint64_t>();
      for (const auto& function : file["functions"])
        report.functions_by_line[{name, function["start_line"]}] +=
            function["execution_count"].get<uint64_t>();
    }
  }
  return report;
}

Comparison compare(const Report& ours, const Report& gcov, const fs::path& sources) {
  Comparison result;
  std::map<std::string, std::vector<std::string>> texts;
  const auto check = [&](const char* what, const auto& place, uint64_t count, uint64_t theirs) {
    const auto& [file, number] = place;
    if (!texts.contains(file)) texts[file] = lines(read_file(sources / file));
    const std::string& text = texts[file].at(number - 1);
    const bool exact = !holds(text, "// several") && !holds(text, "// varies");
    if (exact ? count != theirs : (count != 0) != (theirs != 0))
      result.differences +=
          fmt::format("{} {}:{}: {}, and gcov {}: {}\n", what, file, number, count, theirs, text);
  };
  for (const auto& [place, theirs] : gcov.lines) {
    if (!ours.lines.contains(place)) continue;
    check("line", place, ours.lines.at(place), theirs);
    ++result.lines;
    result.not_run += theirs == 0;
  }
  for (const auto& [place, theirs] : gcov.functions_by_line) {
    if (ours.functions_by_line.contains(place))
      check("function", place, ours.functions_by_line.at(place), theirs);
    else
      result.differences += fmt::format("no function at {}:{}\n", place.first, place.second);
  }
  return result;
}

}  // namespace unspool::test
