// What `unspool report` puts in its page. browser_test.cc has what the page then does.
#include <fmt/core.h>
#include <gtest/gtest.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>

#include "cli/sample.h"
#include "report/made.h"
#include "support/recording.h"

namespace unspool::test {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using Words = std::vector<std::string>;

json data_of(const Finished& report) {
  EXPECT_EQ(report.status, 0) << report.err;
  const size_t start = report.out.find('>', report.out.rfind("<script")) + 1;
  return json::parse(report.out.substr(start, report.out.rfind("</script>") - start));
}

json json_of(const std::string& command, const std::string& input) {
  return json::parse(run_unspool({command, input, "--format", "json"}).out);
}

// A column of the table of functions, by their names.
std::map<std::string, uint64_t> figures(const json& data, const std::string& title) {
  std::map<std::string, uint64_t> result;
  const json& functions = data["functions"];
  for (const json& measure : functions["measures"])
    for (size_t row = 0; measure["title"] == title && row < functions["name"].size(); ++row)
      result[functions["name"][row]] = measure["values"][row];
  return result;
}

TEST(Report, HasTheFiguresOfProfileAndCoverage) {
  const json data = data_of(make_report({sample()}));
  EXPECT_EQ(data["title"], "queens");
  std::map<std::string, uint64_t> self;
  const json profile = json_of("profile", sample());
  for (const json& function : profile["functions"])
    self[function["name"]] = function["instructions"];
  self["[Debug halt]"] = 0;
  EXPECT_EQ(figures(data, "Self"), self);
  EXPECT_EQ(figures(data, "Total")["_start"], profile["instructions"]);
  // Six queens have 153 safe partial boards, four of them full. Each other one tries six squares.
  EXPECT_EQ(figures(data, "Calls")["solve"], 153U);
  EXPECT_EQ(figures(data, "Calls")["is_safe"], 149U * 6);

  const json file = json_of("coverage", sample())["files"][0];
  const json& listed = data["files"][0];
  ASSERT_EQ(listed["number"].size(), file["lines"].size());
  for (size_t i = 0; i < file["lines"].size(); ++i) {
    EXPECT_EQ(listed["number"][i], file["lines"][i]["line"]);
    EXPECT_EQ(listed["count"][i], file["lines"][i]["count"]);
  }
  const Words text = lines(read_file(sample() + "/queens.c"));
  ASSERT_FALSE(listed["excerpts"].empty());
  for (const json& excerpt : listed["excerpts"])
    for (size_t i = 0; i < excerpt[1].size(); ++i)
      EXPECT_EQ(excerpt[1][i], text[excerpt[0].get<size_t>() + i - 1]);
}

TEST(Report, FlameGraphsAddUp) {
  const json data = data_of(make_report({sample()}));
  ASSERT_EQ(data["flames"].size(), 2U);
  EXPECT_EQ(data["flames"][0]["total"][0], data["instructions"]);
  for (const json& flame : data["flames"]) {
    const std::vector<size_t> depth = flame["depth"];
    for (size_t node = 0; node < depth.size(); ++node) {
      uint64_t sum = flame["self"][node];
      for (size_t next = node + 1; next < depth.size() && depth[next] > depth[node]; ++next)
        if (depth[next] == depth[node] + 1) sum += flame["total"][next].get<uint64_t>();
      EXPECT_EQ(flame["total"][node], sum) << flame["unit"] << node;
    }
  }
}

TEST(Report, TicksBecomeTimeAtTheGivenRate) {
  const json ticks = data_of(make_report({sample()}));
  const json timed = data_of(make_report({sample(), "--clock-rate", "1MHz", "--title", "Run 7"}));
  EXPECT_EQ(ticks["timeline"]["unit"], "ticks");
  EXPECT_EQ(timed["timeline"]["unit"], "nanoseconds");
  EXPECT_EQ(timed["title"], "Run 7");
  const uint64_t all = figures(ticks, "Total ticks")["_start"];
  EXPECT_GT(all, 0U);
  EXPECT_EQ(figures(timed, "Total time")["_start"], 1000 * all);
  EXPECT_EQ(timed["timeline"]["length"], 1000 * ticks["timeline"]["length"].get<uint64_t>());
}

TEST(Report, IsTheSameForAnyNumberOfThreads) {
  NEEDS_CORPUS();
  const TempDir dir;
  dir.unpack(corpus() / "coresight/juno_r1_1");
  const Finished alone = make_report({dir.path(), "-j", "1"});
  EXPECT_GT(data_of(alone)["timeline"]["tracks"].size(), 1U);
  for (const char* threads : {"2", "7"})
    EXPECT_TRUE(make_report({dir.path(), "-j", threads}).out == alone.out) << threads;
}

TEST(Report, SaysWhatWasLostAsStandardErrorDoes) {
  const SampleCopy copy;
  copy.cut_start();
  const Finished report = make_report({copy.path()});
  const json data = data_of(report);
  ASSERT_EQ(data["health"]["losses"].size(), 1U);
  Words said = {data["health"]["headline"]};
  for (const json& part : data["health"]["losses"][0]) said.push_back(part);
  for (const std::string& words : said) EXPECT_TRUE(!words.empty() && holds(report.err, words));
  EXPECT_TRUE(holds(data["coverage"]["caveat"], "not seen"));

  const std::string old = copy.write("old.html", "old");
  EXPECT_EQ(make_report({copy.path(), "--strict", "-o", old}).status, 3);
  EXPECT_EQ(read_file(old), "old");
}

TEST(Report, NothingToShowIsAFailure) {
  const SampleCopy copy;
  fs::remove(copy / "queens");
  const Finished report = make_report({copy.path()});
  EXPECT_EQ(report.status, 1);
  EXPECT_TRUE(holds(report.err, "queens is missing")) << report.err;
  EXPECT_EQ(report.out, "");
  EXPECT_EQ(make_report({sample(), "--source-root", copy / "absent"}).status, 2);
  EXPECT_EQ(make_report({sample(), "--source-root", copy.path(), "--no-source"}).status, 2);
}

TEST(Report, SourceTextCanBeLeftOut) {
  const Finished with = make_report({sample()});
  EXPECT_TRUE(holds(with.out, "int solutions = 0;"));
  EXPECT_FALSE(holds(with.out, "Counts the ways")) << "it is far from any code";
  EXPECT_TRUE(holds(with.err, "text from 1 source file (")) << with.err;

  const Finished without = make_report({sample(), "--no-source"});
  EXPECT_FALSE(holds(without.out, "int solutions = 0;"));
  EXPECT_EQ(without.err, "unspool: the report holds no source text\n");
  EXPECT_EQ(data_of(without)["files"][0]["count"], data_of(with)["files"][0]["count"]);
}

TEST(Report, SourceIsTheSameHoweverItWasSaved) {
  const SampleCopy copy;
  std::string text = "\xef\xbb\xbf";
  for (const std::string& line : lines(read_file(copy / "queens.c"))) text += line + "\r\n";
  copy.write("queens.c", text);
  EXPECT_EQ(data_of(make_report({copy.path()}))["files"],
            data_of(make_report({sample()}))["files"]);
}

// A program whose debug information gives a function to line 2 of each of `paths`.
std::string record_naming(const TempDir& dir, const Words& paths) {
  std::string source;
  std::string calls;
  for (size_t i = 0; i < paths.size(); ++i) {
    source += fmt::format("#line 2 \"{}\"\nvoid f{}(void) {{}}\n", paths[i], i);
    calls += fmt::format("f{}(); ", i);
  }
  source += "#line 2 \"unrun.c\"\nvoid unrun(void) {}\n#line 1 \"main.c\"\nvoid _start(void) { " +
            calls + R"(__asm__("mov x8, 93; mov x0, 0; svc 0"); })";
  const std::string program =
      build_program(dir, Target::kAArch64, "main.c", source, {"-nostdlib", "-static"});
  fs::remove(dir / "main.c");
  return record_program(dir, {program}).trace;
}

TEST(Report, LargeOnlyTheProgramsOwnSourceIsEmbedded) {
  const TempDir project;
  const TempDir elsewhere;
  const std::string secret = "one\nSECRET\nthree\n";
  project.write("own.c", "one\n\tOWN\x1b[2J\xff" + std::string(1000, 'x') + "TAIL\n3\n4\n5\nFAR\n");
  project.write("unrun.c", secret);
  project.write("shadow", secret);
  project.write(".private/hidden.h", secret);
  project.write("key.c", "-----BEGIN OPENSSH PRIVATE KEY-----\nSECRET\n");
  project.write("binary.c", secret + '\0');
  project.write("short.c", "SECRET\n");
  fs::resize_file(project.write("huge.c", secret), 33 << 20);
  fs::create_symlink(project / "shadow", project / "renamed.c");
  fs::create_symlink(elsewhere.write("theirs.c", "one\nTHEIRS\n"), project / "link.c");
  ASSERT_EQ(mkfifo((project / "fifo.c").c_str(), 0600), 0);
  elsewhere.write("moved/gone.c", "one\nMOVED\n");
  const std::map<std::string, std::string> reasons = {
      {"own.c", ""},
      {"shadow", "not named as source"},
      {"renamed.c", "not named as source"},
      {elsewhere.write("id_ed25519", secret), "not named as source"},
      {elsewhere / "theirs.c", "outside"},
      {"link.c", "outside"},
      {".private/hidden.h", "outside"},
      {"key.c", "private key"},
      {"binary.c", "not text"},
      {"short.c", "shorter"},
      {"huge.c", "32 MiB"},
      {"fifo.c", "not a regular file"},
      {project / "old/gone.c", "not found"}};
  Words paths;
  for (const auto& [path, reason] : reasons) paths.push_back(path);
  const std::string trace = record_naming(project, paths);

  // The root directory is no source root, though it is the working one.
  const Finished report = make_report({trace}, "/");
  std::map<std::string, std::string> withheld;
  const json data = data_of(report);
  for (const json& file : data["files"]) withheld[file["path"]] = file["withheld"];
  for (const auto& [path, reason] : reasons) {
    EXPECT_TRUE(holds(withheld.at(fs::path(project.path()) / path), reason)) << path;
    EXPECT_TRUE(holds(report.err, reason)) << report.err;
  }
  EXPECT_TRUE(holds(report.err, "text from 1 source file (")) << report.err;
  EXPECT_TRUE(holds(report.out, R"("        OWN\\x1b[2J\\xffxxx)"));
  const auto embeds = [](const Finished& made, std::string_view word) {
    return holds(data_of(made).dump(), word);
  };
  for (const char* word : {"SECRET", "THEIRS", "MOVED", "TAIL", "FAR"})
    EXPECT_FALSE(embeds(report, word)) << word;

  const Finished rooted = make_report({trace, "--source-root", elsewhere.path()}, project.path());
  EXPECT_TRUE(embeds(rooted, "THEIRS"));
  EXPECT_FALSE(embeds(rooted, "OWN") || embeds(rooted, "SECRET"));

  const Finished moved = make_report({trace, "--remap", project / "old=" + elsewhere / "moved"});
  EXPECT_TRUE(embeds(moved, "MOVED") && embeds(moved, "OWN"));
  EXPECT_FALSE(embeds(moved, "THEIRS"));

  // A work tree is a root, from anywhere in it; a home directory is not.
  elsewhere.write(".git", "");
  EXPECT_TRUE(embeds(make_report({trace}, elsewhere / "moved"), "THEIRS"));
  EXPECT_FALSE(embeds(run({"env", "HOME=" + elsewhere.path(), unspool_path(), "report", trace},
                          {.directory = elsewhere / "moved"}),
                      "THEIRS"));
}

}  // namespace
}  // namespace unspool::test
