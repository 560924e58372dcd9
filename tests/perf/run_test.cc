// A real program's run, recorded on two CPUs, against the run itself and against Debian's perf.
#include <gtest/gtest.h>

#include <map>

#include "encoders/perf_run.h"
#include "perf/harness.h"
#include "support/decoding.h"
#include "support/process.h"

namespace unspool::test {
namespace {

template <typename T>
using ByThread = std::map<int32_t, std::vector<T>>;

ByThread<uint64_t> truth(const Run& run) {
  ByThread<uint64_t> all;
  for (const RunTask& task : run.tasks)
    for (const RunStep& step : task.steps) all[task.tid].push_back(step.address);
  return all;
}

ByThread<uint64_t> decoded(const Capture& capture) {
  ByThread<uint64_t> all;
  std::vector<Context> contexts;
  for (const SourceInfo& source : capture.sources())
    contexts.push_back({.thread = source.thread, .space = source.space});
  Reader reader = capture.read();
  while (const std::optional<Batch> batch = reader.next()) {
    Context& context = contexts[batch->source];
    for (const Element& element : batch->elements) {
      if (element.kind() == ElementKind::kContext) context = element.context();
      if (element.kind() != ElementKind::kRange) continue;
      std::vector<uint64_t>& own = all[capture.thread(context.thread).tid];
      for (const uint64_t address : capture.code().addresses(context.space, element.range()))
        own.push_back(address);
    }
  }
  EXPECT_EQ(reader.account().faults, 0);
  return all;
}

// Without the times, which perf estimates in its own way, and the symbols: in a dynamically linked
// program perf 6.1 gives many PLT stubs the wrong name.
ByThread<std::string> branches(const std::string& script) {
  ByThread<std::string> all;
  for (const std::string& line : lines(script)) {
    const size_t from = line.find("branches:u:") + 11;
    const size_t to = line.find(" => ") + 4;
    const size_t image = line.rfind('(', to);
    all[std::stoi(line.substr(17))].push_back(
        line.substr(0, line.find(']') + 1) + line.substr(from, 18) +
        line.substr(image, to + 16 - image) + line.substr(line.rfind('(')));
  }
  return all;
}

// What perf 6.1 gets right in CoreSight trace. It decodes all with the mappings that a process had
// last, so replaced code is left out; it gives the end of a slice to the next thread; and it orders
// CPUs only roughly, so each thread's branches are put in order of CPU.
ByThread<std::string> settled_branches(const std::string& script, const test::Run& run) {
  ByThread<std::string> all;
  for (const std::string& line : lines(script)) {
    const int32_t tid = std::stoi(line.substr(17));
    const std::string from = line.substr(line.find("branches:u:") + 13, 16);
    const std::string to = line.substr(line.find(" => ") + 4, 16);
    const auto is_settled = [&](const std::string& text) {
      const uint64_t address = std::stoull(text, nullptr, 16);
      for (const RunEvent& event : run.tasks[0].events) {
        const bool replaced =
            event.path.ends_with("/old.so") || (tid == 101 && event.path.ends_with("/first"));
        if (replaced && address - event.start < event.size) return false;
      }
      return address != 0;
    };
    if (is_settled(from) && is_settled(to))
      all[tid].push_back(line.substr(line.find('['), 5) + from + to);
  }
  for (auto& [tid, own] : all)
    std::ranges::stable_partition(
        own, [](const std::string& each) { return each.starts_with("[000]"); });
  return all;
}

template <typename T>
void expect_same(const std::vector<T>& ours, const std::vector<T>& theirs) {
  const auto [a, b] = std::ranges::mismatch(ours, theirs);
  EXPECT_EQ(ours.size(), theirs.size());
  if (a != ours.end() && b != theirs.end())
    ADD_FAILURE() << "at " << a - ours.begin() << ":\n" << *a << "\n" << *b;
}

template <typename T>
void expect_same(ByThread<T> ours, const ByThread<T>& theirs) {
  EXPECT_EQ(ours.size(), 3);
  EXPECT_EQ(theirs.size(), 3);
  for (const auto& [tid, own] : theirs) {
    SCOPED_TRACE(tid);
    EXPECT_GT(own.size(), 1000);
    expect_same(ours[tid], own);
  }
}

std::string debian_perf(const TempDir& directory) {
  return output_of({"perf", "script", "-i", directory / "perf.data", "--itrace=b"});
}

void expect_replaced_library(const Capture& capture) {
  std::map<std::string, uint64_t> starts;
  const std::vector<ImageInfo> images = capture.code().images();
  for (const RangeCount& each : capture.count().ranges) {
    const MappingInfo mapping = capture.code().mapping(each.space, each.range.start).value();
    starts[std::filesystem::path(images[mapping.image].name).filename()] = mapping.start;
  }
  EXPECT_EQ(starts.at("old.so"), starts.at("new.so"));
  EXPECT_EQ(starts.at("first"), starts.at("second"));
}

TEST(RealRunLarge, AsIntelPt) {
  const TempDir directory;
  const test::Run run = run_scenario(Isa::kX86_64, directory);
  const std::vector<uint8_t> file = record_run(run, RunTrace::kPt).file();
  const Capture capture = open_bytes(directory, file);
  ASSERT_EQ(capture.sources().size(), 2);
  expect_same(decoded(capture), truth(run));
  expect_replaced_library(capture);
  expect_same(branches(perf_script(capture)), branches(debian_perf(directory)));
  EXPECT_EQ(difference_between_ways(capture), "");
  expect_same(addresses(open_bytes(directory, file, {.selection = {.tid = 102}})), truth(run)[102]);
}

TEST(RealRunLarge, AsCoresight) {
  const TempDir directory;
  const test::Run run = run_scenario(Isa::kA64, directory);
  expect_same(decoded(open_bytes(directory, record_run(run, RunTrace::kEteRaw).file())),
              truth(run));

  const Capture capture = open_bytes(directory, record_run(run, RunTrace::kEtm4Framed).file());
  expect_same(decoded(capture), truth(run));
  expect_replaced_library(capture);
  EXPECT_EQ(difference_between_ways(capture), "");
  expect_same(settled_branches(perf_script(capture), run),
              settled_branches(debian_perf(directory), run));
}

// Where the slices end decides which records lie around the exec and the replaced library.
TEST(RealRunLarge, UnderOtherSchedules) {
  for (const RunTrace trace : {RunTrace::kPt, RunTrace::kEtm4Framed, RunTrace::kEteRaw}) {
    const TempDir directory;
    const test::Run run =
        run_scenario(trace == RunTrace::kPt ? Isa::kX86_64 : Isa::kA64, directory);
    for (unsigned schedule = 1; schedule <= 8; ++schedule) {
      SCOPED_TRACE(testing::Message() << "trace " << int(trace) << ", schedule " << schedule);
      expect_same(decoded(open_bytes(directory, record_run(run, trace, schedule).file())),
                  truth(run));
    }
  }
}

}  // namespace
}  // namespace unspool::test
