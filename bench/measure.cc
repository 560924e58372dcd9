#include "measure.h"

#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <fstream>
#include <stdexcept>
#include <thread>

#include "support/process.h"

namespace unspool::bench {
namespace {

// Unless the number of rounds is given: slow cases get fewer, and very quick ones more.
constexpr unsigned kUsualRounds = 3;
constexpr unsigned kMostRounds = 101;
constexpr double kLeastSeconds = 1;
constexpr double kEnoughSeconds = 6;

struct Run {
  double seconds = 0;
  double cpu_seconds = 0;
  double peak_mib = 0;
  std::string answer;
};

// Nothing once the process has ended.
std::optional<double> anonymous_mib(int pid) {
  constexpr std::string_view kLabel = "RssAnon:";
  std::ifstream status(fmt::format("/proc/{}/status", pid));
  for (std::string line; std::getline(status, line);)
    if (line.starts_with(kLabel)) return std::stod(line.substr(kLabel.size())) / 1024;
  return std::nullopt;
}

double cpu_seconds_of_children() {
  rusage usage{};
  getrusage(RUSAGE_CHILDREN, &usage);
  return static_cast<double>(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
         static_cast<double>(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

Run run_side(const Side& side, const std::string& directory, Figure figure, bool discard) {
  const test::TempDir scratch;
  const bool of_memory = figure == Figure::kPeakMemory || figure == Figure::kMemoryGrowth;
  Run run;
  test::RunOptions options{.directory = side.directory.empty() ? directory : side.directory,
                           .output_file = discard ? "/dev/null" : scratch / "output"};
  // The kernel's own high-water mark includes the mapped trace, so this one is sampled.
  if (of_memory)
    options.started = [&run](int pid) {
      while (const auto now = anonymous_mib(pid)) {
        run.peak_mib = std::max(run.peak_mib, *now);
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
      }
    };
  const double cpu_before = cpu_seconds_of_children();
  const auto start = std::chrono::steady_clock::now();
  test::output_of(side.command, options);
  run.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  run.cpu_seconds = cpu_seconds_of_children() - cpu_before;
  if (of_memory && run.peak_mib == 0)
    throw std::runtime_error("the memory of " + side.command[0] + " could not be read");
  if (!discard) run.answer = side.answer(options.output_file);
  return run;
}

void check(const Side& side, const Run& run, const Run& other) {
  const std::string& expected = side.expected.empty() ? other.answer : side.expected;
  if (run.answer.empty() || run.answer != expected)
    throw std::runtime_error(
        fmt::format(R"({} answered "{:.400}", not "{}")", side.command[0], run.answer, expected));
}

double figure_of(const Contest& contest, Figure figure, const Run& ours, const Run& peer) {
  switch (figure) {
    case Figure::kPeakMemory:
      return ours.peak_mib;
    case Figure::kMemoryGrowth:
      return ours.peak_mib / peer.peak_mib;
    case Figure::kSerialShare:
      // Two cores offer twice the wall time, and what is not used of that is one of them waiting.
      return 100 * (2 * ours.seconds - ours.cpu_seconds) / peer.seconds;
    default:
      return (contest.ours.work / ours.seconds) / (contest.peer.value().work / peer.seconds);
  }
}

bool wants_another(size_t done, double seconds, unsigned rounds) {
  if (rounds != 0) return done < rounds;
  return done < kMostRounds && seconds < (done < kUsualRounds ? kEnoughSeconds : kLeastSeconds);
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2;
}

}  // namespace

Measurement measure(const Contest& contest, Figure figure, unsigned rounds) {
  std::vector<double> figures;
  std::vector<double> our_seconds;
  std::vector<double> peer_seconds;
  const auto run_both = [&](bool discard) {
    const Run ours = run_side(contest.ours, contest.directory, figure, discard);
    const Run peer =
        contest.peer ? run_side(*contest.peer, contest.directory, figure, discard) : Run();
    if (!discard) check(contest.ours, ours, peer);
    if (!discard && contest.peer) check(*contest.peer, peer, ours);
    return std::pair(ours, peer);
  };
  if (contest.discards_output) run_both(false);
  // A machine's speed drifts, so only neighbouring runs are compared.
  for (double seconds = 0; wants_another(figures.size(), seconds, rounds);) {
    const auto [ours, peer] = run_both(contest.discards_output);
    our_seconds.push_back(ours.seconds);
    peer_seconds.push_back(peer.seconds);
    figures.push_back(figure_of(contest, figure, ours, peer));
    seconds += ours.seconds + peer.seconds;
  }
  const auto [lowest, highest] = std::ranges::minmax(figures);
  return {figure == Figure::kPeakMemory ? highest : median(figures),
          lowest,
          highest,
          median(our_seconds),
          median(peer_seconds),
          figures.size()};
}

}  // namespace unspool::bench
