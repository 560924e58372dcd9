#include "workload.h"

#include <fmt/core.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "support/paths.h"
#include "support/process.h"

namespace unspool::bench {
namespace {

constexpr double kTwoThreadTarget = 1.8;
constexpr double kLinearTarget = 0.9;  // of the speed at the usual size
constexpr double kGrowthTarget = 1.5;
constexpr double kSerialPercentTarget = 2;
constexpr uint64_t kHugeBytes = uint64_t{4} << 30;

std::filesystem::path original(const Workload& workload) {
  const auto path = test::corpus() / "workloads" / workload.folder;
  if (!exists(path)) throw std::runtime_error(path.string() + " is absent; see docs/building.md");
  return path;
}

nlohmann::json truth(const Workload& workload) {
  return nlohmann::json::parse(test::read_file(original(workload) / "truth.json"));
}

// The total, and the first `count` functions.
std::string digest(const nlohmann::json& total, const nlohmann::json& functions, size_t count,
                   uint64_t times) {
  std::string text = std::to_string(total.get<uint64_t>() * times);
  for (size_t i = 0; i < count; ++i)
    text += fmt::format(" {}={}", functions.at(i).at("address").get<std::string>(),
                        functions.at(i).at("instructions").get<uint64_t>() * times);
  return text;
}

std::vector<std::string> opening(std::vector<std::string> command, const Workload& workload,
                                 unsigned threads) {
  command.insert(command.end(), workload.arguments.begin(), workload.arguments.end());
  command.insert(command.end(), {"-j", std::to_string(threads)});
  return command;
}

}  // namespace

std::string program(const std::string& name) { return test::build_dir() / "bench" / name; }

std::string whole_output(const std::string& output_file) {
  std::string text = test::read_file(output_file);
  if (text.ends_with('\n')) text.pop_back();
  return text;
}

std::string profile_total(const std::string& output_file) {
  return nlohmann::json::parse(test::read_file(output_file)).at("instructions").dump();
}

std::vector<std::string> perf_script(const std::string& itrace) {
  return {"perf", "script", "-i", "perf.data", "--symfs", ".", "--itrace=" + itrace};
}

Side perf_decoding() {
  return {perf_script("e"), [](const std::string& file) { return "errors: " + whole_output(file); },
          "errors: "};
}

std::string Workload::directory(Inputs& inputs) const {
  return inputs.kept(folder, [&](const test::TempDir& copy) { copy.unpack(original(*this)); });
}

std::string Workload::long_directory(Inputs& inputs, uint64_t times) const {
  const auto fill = [&](const test::TempDir& directory) {
    directory.unpack(original(*this));
    const std::string once = test::read_file(directory / trace);
    std::ofstream file(directory / trace, std::ios::binary | std::ios::app);
    for (uint64_t i = 1; i < times; ++i) file << once;
    if (!file.flush()) throw std::runtime_error("cannot write " + directory / trace);
  };
  return inputs.get(fmt::format("{}/{}/{}", folder, times, trace), fill).path();
}

Side Workload::profile(unsigned threads, uint64_t times) const {
  const nlohmann::json known = truth(*this);
  const nlohmann::json& top = known.at("top_functions");
  return {opening({test::unspool_path(), "profile", "--format", "json"}, *this, threads),
          [count = top.size()](const std::string& output_file) {
            const auto ours = nlohmann::json::parse(test::read_file(output_file));
            return digest(ours.at("instructions"), ours.at("functions"), count, 1);
          },
          digest(known.at("instructions"), top, top.size(), times)};
}

Side Workload::ordered_ranges(unsigned threads, uint64_t times) const {
  return counter(opening({program("sum_ranges")}, *this, threads), times);
}

Side Workload::counter(std::vector<std::string> command, uint64_t times) const {
  return {std::move(command), whole_output, digest(truth(*this).at("instructions"), {}, 0, times)};
}

void add_workload_cases(Cases& cases, const std::string& protocol, const Workload& workload,
                        const Rival& rival) {
  const std::string input = workload.folder.substr(0, workload.folder.find('-'));
  const auto add_job = [&](const std::string& job, auto side, double target) {
    const auto add = [&](const char* variant, const std::string& peer, double goal, Figure figure,
                         bool averaged, const std::function<Contest(Inputs&)>& prepare) {
      const std::string row = fmt::format("{}/{}{}", protocol, job, variant);
      cases.push_back({row + "/" + input, peer, goal, prepare, figure, averaged ? row : ""});
    };
    const auto against_usual_size = [=](unsigned threads, bool huge) {
      return [=](Inputs& inputs) -> Contest {
        const std::filesystem::path usual = workload.directory(inputs);
        const uint64_t times =
            huge ? kHugeBytes / file_size(usual / workload.trace) + 1 : kLongTimes;
        Side longer = (workload.*side)(threads, times);
        longer.work = static_cast<double>(times);
        longer.directory = workload.long_directory(inputs, times);
        return {usual, longer, (workload.*side)(threads, 1)};
      };
    };

    using enum Figure;
    add("", rival.name, target, kSpeedRatio, true, [=](Inputs& inputs) -> Contest {
      return {workload.directory(inputs), (workload.*side)(1, 1), workload.counter(rival.command)};
    });
    add("-2-threads", "one thread", kTwoThreadTarget, kSpeedRatio, true,
        [=](Inputs& inputs) -> Contest {
          return {workload.directory(inputs), (workload.*side)(2, 1), (workload.*side)(1, 1)};
        });
    // The workload with the most code has the most to keep.
    if (input != "sqlite") return;
    add("-long-time", "usual size", kLinearTarget, kSpeedRatio, false,
        against_usual_size(1, false));
    add("-long-memory", "usual size", kGrowthTarget, kMemoryGrowth, false,
        against_usual_size(2, false));
    add("-huge-time", "usual size", kLinearTarget, kSpeedRatio, false, against_usual_size(1, true));
    add("-huge-memory", "usual size", kGrowthTarget, kMemoryGrowth, false,
        against_usual_size(2, true));
    if (job != "profile") return;
    add("-long-serial", "one thread", kSerialPercentTarget, kSerialShare, false,
        [=](Inputs& inputs) -> Contest {
          return {workload.long_directory(inputs), workload.profile(2, kLongTimes),
                  workload.profile(1, kLongTimes)};
        });
  };
  add_job("profile", &Workload::profile, rival.profile_target);
  add_job("ranges", &Workload::ordered_ranges, rival.ranges_target);
}

}  // namespace unspool::bench
