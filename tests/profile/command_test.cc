// The command, on recorded programs and real captures, and the tools that read what it writes.
#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <sstream>
#include <stdexcept>

#include "cli/sample.h"
#include "support/recording.h"

namespace unspool::test {
namespace {

using Json = nlohmann::json;
using Words = std::vector<std::string>;

Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::string profile_output(const Words& arguments) {
  return output_of(Words{unspool_path(), "profile"} + arguments);
}

Json profile_json(const Words& arguments) {
  return Json::parse(profile_output(arguments + Words{"-f", "json"}));
}

const Json& entry_named(const Json& list, const std::string& name) {
  for (const Json& entry : list)
    if (entry.at("name") == name) return entry;
  throw std::out_of_range(name);
}

// The whole numbers on the first line of `text` that holds `part`.
std::vector<uint64_t> numbers_beside(const std::string& text, const std::string& part) {
  for (std::string line : lines(text)) {
    if (!holds(line + "\n", part)) continue;
    std::erase(line, ',');
    std::vector<uint64_t> numbers;
    std::istringstream words(line);
    for (std::string word; words >> word;)
      if (word.find_first_not_of("0123456789") == std::string::npos)
        numbers.push_back(std::stoull(word));
    return numbers;
  }
  throw std::out_of_range(part + " is not in " + text);
}

// The calls to each function in a Callgrind file.
std::map<std::string, uint64_t> calls_in(const std::string& file) {
  std::map<std::string, std::string> names;
  std::map<std::string, uint64_t> calls;
  std::string callee;
  for (const std::string& line : lines(read_file(file))) {
    if (line.starts_with("calls=")) calls[callee] += std::stoull(line.substr(6));
    if (!line.starts_with("fn=") && !line.starts_with("cfn=")) continue;
    const size_t open = line.find('(');
    const size_t close = line.find(')');
    std::string& name = names[line.substr(open, close - open)];
    if (name.empty()) name = line.substr(close + 2);
    callee = name;
  }
  return calls;
}

constexpr const char* kOwnFunctions[] = {"main", "spin",    "fib",    "even",
                                         "odd",  "compare", "pass_on"};

struct Work : TempDir {
  explicit Work(Target target = Target::kX86_64, const Words& flags = {})
      : program(build_program(*this, target, "work.c", source,
                              Words{"-O2", "-Wl,--build-id,-z,now"} + flags)),
        trace(record_program(*this, {program}).trace) {}

  [[nodiscard]] uint64_t line_of(const std::string& comment) const {
    return 1 + std::ranges::count(source.substr(0, source.find(comment)), '\n');
  }
  [[nodiscard]] uint64_t hot_instructions() const {
    const Json by_line = profile_json({trace, "--by", "line"});
    for (const Json& line : by_line.at("lines"))
      if (line.value("file", "") == *this / "work.c" && line.at("line") == line_of("// hot"))
        return line.at("instructions");
    throw std::out_of_range("no hot line");
  }

  std::string source = read_file(source_dir() / "tests/profile/programs/work.c");
  std::string program;
  std::string trace;
};

TEST(ProfileCommand, LargeCountsEqualThoseOfValgrindsCallgrind) {
  const Work work;
  output_of({"valgrind", "--tool=callgrind", "--separate-recs=1",
             "--callgrind-out-file=" + work / "theirs", work.program});
  profile_output({work.trace, "-f", "callgrind", "-o", work / "ours"});
  const Json functions = profile_json({work.trace, "--inclusive"}).at("functions");
  const auto annotate = [&](const char* file, const Words& options) {
    const Finished done =
        run(Words{"callgrind_annotate", "--threshold=100"} + options + Words{file},
            {.directory = work.path()});
    EXPECT_EQ(done.status, 0);
    EXPECT_FALSE(holds(done.err, "WARNING")) << done.err;
    return done.out;
  };
  const std::string their_self = annotate("theirs", {"--auto=no"});
  const std::string self = annotate("ours", {"--auto=no"});
  const std::string inclusive = annotate("ours", {"--auto=no", "--inclusive=yes"});
  const auto their_calls = calls_in(work / "theirs");
  const auto our_calls = calls_in(work / "ours");
  for (const std::string name : kOwnFunctions) {
    SCOPED_TRACE(name);
    const Json& function = entry_named(functions, name);
    EXPECT_EQ(function.at("calls"), their_calls.at(name));
    EXPECT_EQ(our_calls.at(name), their_calls.at(name));
    const std::string row = "work.c:" + name + " [";
    EXPECT_EQ(function.at("instructions"), numbers_beside(self, row).at(0));
    EXPECT_EQ(function.at("inclusive").at("instructions"), numbers_beside(inclusive, row).at(0));
    // Callgrind counts a stub that main calls as part of the call.
    if (name != "main") {
      EXPECT_EQ(function.at("instructions"), numbers_beside(their_self, row).at(0));
    }
  }
  EXPECT_EQ(their_calls.at("fib"), 465U);

  const std::string source = annotate("ours", {"--auto=yes"});
  EXPECT_EQ(numbers_beside(source, "// hot").at(0), work.hot_instructions());
  EXPECT_EQ(numbers_beside(annotate("theirs", {"--auto=yes"}), "// hot").at(0),
            work.hot_instructions());
  EXPECT_TRUE(holds(source.substr(source.find("// calls")), "work.c:spin (50x)"));
  EXPECT_EQ(numbers_beside(source, "PROGRAM TOTALS").at(0),
            profile_json({work.trace}).at("instructions"));
}

TEST(ProfileCommand, LargePprofSeesTheCountsLinesAndBuildId) {
  const Work work(Target::kAArch64, {"-static"});
  profile_output({work.trace, "-f", "pprof", "-o", work / "out"});
  const auto pprof = [&](const Words& options) {
    return output_of(Words{"go", "tool", "pprof", "-nodefraction=0"} + options +
                     Words{work / "out"});
  };
  const Json profile = profile_json({work.trace, "--inclusive"});
  const std::string top = pprof({"-top"});
  const std::string calls = pprof({"-top", "-sample_index=calls"});
  EXPECT_EQ(numbers_beside(top, "Showing nodes").at(0), profile.at("instructions"));
  for (const std::string name : kOwnFunctions) {
    const Json& function = entry_named(profile.at("functions"), name);
    const std::vector<uint64_t> expected = {function.at("instructions"),
                                            function.at("inclusive").at("instructions")};
    EXPECT_EQ(numbers_beside(top, " " + name + "\n"), expected) << name;
    EXPECT_EQ(numbers_beside(calls, " " + name + "\n").at(0), function.at("calls")) << name;
  }
  EXPECT_EQ(numbers_beside(pprof({"-list=^spin$", "-sample_index=line_instructions"}), "// hot")[0],
            work.hot_instructions());
  EXPECT_EQ(numbers_beside(pprof({"-list=^main$", "-sample_index=calls"}), "// calls").at(0), 50U);
  const std::string build_id = profile.at("images").at(0).at("build_id");
  EXPECT_TRUE(holds(output_of({"readelf", "-n", work.program}), build_id));
  EXPECT_TRUE(holds(pprof({"-raw"}), work.program + " " + build_id));
}

TEST(ProfileCommand, LargeSumsOneBuildUnderTwoNamesAndFindsTheSlowestCall) {
  const Work work;
  std::filesystem::copy(work.program, work / "copy");
  const std::string second = record_program(work, {work / "copy", "14"}, "second.trace").trace;
  const Words inputs = {work.trace, second, work.trace};
  const Json sum = profile_json(inputs + Words{"--latency"});
  EXPECT_EQ(sum.at("inputs"), 3);
  const Json& fib = entry_named(sum.at("functions"), "fib");
  EXPECT_EQ(fib.at("calls"), 465 + 1219 + 465);
  EXPECT_EQ(fib.at("latency").at("instructions").at("slowest").at("input"), 1);
  EXPECT_EQ(entry_named(profile_json(inputs).at("functions"), "fib").at("instructions"),
            fib.at("instructions"));

  const Json& spin = entry_named(sum.at("functions"), "spin");
  const Json& latency = spin.at("latency").at("instructions");
  EXPECT_EQ(latency.at("calls"), 3 * 51);
  EXPECT_EQ(latency.at("median"), latency.at("least"));
  const uint64_t from = latency.at("slowest").at("instruction");
  const uint64_t most = latency.at("most");
  EXPECT_GT(most, 3000U);
  const Json call = profile_json(
      {work.trace, "--from", std::to_string(from), "--to", std::to_string(from + most + 1)});
  EXPECT_EQ(entry_named(call.at("functions"), "spin").at("instructions"), most);
  EXPECT_EQ(entry_named(call.at("functions"), "main").at("instructions"), 1);
}

TEST(ProfileCommand, GivesTheSameForAnyNumberOfThreads) {
  const SampleCopy damaged;
  damaged.cut_start();
  const Words inputs = {"profile", sample(), damaged.path(), sample(), sample()};
  for (const Words& options : std::vector<Words>{{},
                                                 {"--by", "line"},
                                                 {"--by", "image"},
                                                 {"--by", "thread"},
                                                 {"--inclusive"},
                                                 {"--latency"},
                                                 {"-f", "folded"},
                                                 {"-f", "pprof"},
                                                 {"-f", "callgrind"}}) {
    const Finished one = run_unspool(inputs + options + Words{"-j1"});
    const Finished three = run_unspool(inputs + options + Words{"-j3"});
    EXPECT_EQ(one.status, 0) << one.err;
    EXPECT_TRUE(holds(one.err, damaged.path())) << one.err;
    EXPECT_EQ(one.out, three.out);
    EXPECT_EQ(one.err, three.err);
  }
  EXPECT_EQ(profile_json({sample(), damaged.path()}).at("instructions"),
            profile_json({sample()}).at("instructions").get<uint64_t>() +
                profile_json({damaged.path()}).at("instructions").get<uint64_t>());
  EXPECT_EQ(run_unspool(inputs + Words{"--strict", "-j3"}).status, 3);
}

TEST(ProfileCommand, RefusesWhatItCannotAnswer) {
  const TempDir dir;
  const std::string old = dir.write("old", "as it was");
  const Finished missing = run_unspool(
      {"profile", sample(), dir / "absent", sample(), "-j2", "-f", "folded", "-o", old});
  EXPECT_EQ(missing.status, 1);
  EXPECT_TRUE(holds(missing.err, "absent")) << missing.err;
  EXPECT_EQ(read_file(old), "as it was");
  for (const Words& options : std::vector<Words>{{"--latency", "--by", "image"},
                                                 {"--inclusive", "--by", "line"},
                                                 {"-f", "folded", "--by", "line"},
                                                 {"-f", "pprof", "--latency"},
                                                 {"-f", "llvm", "--inclusive"}})
    EXPECT_EQ(run_unspool(Words{"profile", sample()} + options).status, 2) << options[1];
  for (const char* by : {"function", "line"}) {
    const Finished done = run_unspool({"profile", sample(), "--cost", "cycles", "--by", by});
    EXPECT_EQ(done.status, 1);
    EXPECT_TRUE(holds(done.err, "cycle counts")) << done.err;
  }
}

TEST(ProfileCommand, AccountsForEveryInstructionAndCycleOfRealCaptures) {
  NEEDS_CORPUS();
  const auto total = [](const Json& list, const char* key) {
    uint64_t sum = 0;
    for (const Json& entry : list) sum += entry.value(key, uint64_t{0});
    return sum;
  };
  for (const std::string name : {"TC2", "juno_r1_1", "q_elem", "Snowball"}) {
    SCOPED_TRACE(name);
    const TempDir dir;
    dir.unpack(corpus() / "coresight" / name);
    const Json plain = profile_json({dir.path(), "--by", "line"});
    const Json stacks = profile_json({dir.path(), "--inclusive"});
    EXPECT_EQ(stacks.at("no_path_instructions"), plain.at("no_path_instructions"));
    EXPECT_EQ(total(plain.at("lines"), "instructions"), plain.at("instructions"));
    for (const char* list : {"functions", "threads"})
      EXPECT_EQ(total(stacks.at(list), "instructions"), plain.at("instructions")) << list;
    if (name != "TC2") continue;
    const uint64_t cycles = stacks.at("cycles");
    EXPECT_EQ(total(stacks.at("functions"), "cycles"), cycles);
    const Json timed = profile_json({dir.path(), "--by", "line", "--cost", "cycles"});
    EXPECT_NEAR(total(timed.at("lines"), "cycles"), cycles, cycles / 100.0);
  }
}

}  // namespace
}  // namespace unspool::test
