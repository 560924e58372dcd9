#include <gtest/gtest.h>

#include <algorithm>
#include <cctype>
#include <set>
#include <sstream>

#include "support/files.h"
#include "support/paths.h"
#include "support/process.h"

namespace unspool::test {
namespace {

namespace fs = std::filesystem;

// Words of letters, digits and `more`.
std::set<std::string> words_of(std::string text, std::string_view more) {
  for (char& each : text)
    if (std::isalnum(static_cast<unsigned char>(each)) == 0 && more.find(each) == more.npos)
      each = ' ';
  std::set<std::string> words;
  std::istringstream stream(text);
  for (std::string word; stream >> word;) words.insert(word);
  return words;
}

// The first word of each indented line under "Commands:".
std::vector<std::string> commands_in_help() {
  const std::string help = output_of({unspool_path(), "--help"});
  std::vector<std::string> commands;
  for (const std::string& line : lines(help.substr(help.find("Commands:"))))
    if (line.starts_with("  ") && line[2] != ' ')
      commands.push_back(line.substr(2, line.find(' ', 2) - 2));
  return commands;
}

class InstalledLarge : public testing::Test {
 protected:
  InstalledLarge() { output_of({"cmake", "--install", build_dir(), "--prefix", prefix_}); }

  // Wherever the system keeps libraries.
  [[nodiscard]] fs::path library() const {
    for (const auto& entry : fs::recursive_directory_iterator(prefix_))
      if (entry.path().filename() == "libunspool.so") return entry.path();
    throw std::runtime_error("the library is not installed");
  }

  TempDir directory_;
  std::string prefix_ = directory_ / "prefix";
  std::string examples_ = prefix_ + "/share/doc/unspool/examples";
  std::string sample_ = prefix_ + "/share/doc/unspool/samples/queens";
};

TEST_F(InstalledLarge, ExamplesBuildWithCMake) {
  const std::string build = directory_ / "build";
  output_of(
      {"cmake", "-S", examples_, "-B", build, "-G", "Ninja", "-DCMAKE_PREFIX_PATH=" + prefix_});
  output_of({"cmake", "--build", build});
  EXPECT_EQ(output_of({build + "/functions", sample_}),
            "13 _start\n26370 is_safe\n240 print_board\n11707 solve\n");
  EXPECT_TRUE(output_of({build + "/instructions", sample_}).starts_with("38330 instructions"));
  // An Error crosses from the shared library with its type.
  const Finished failed = run({build + "/functions", directory_ / "nonesuch"});
  EXPECT_EQ(failed.status, 1);
  EXPECT_NE(failed.err.find("cannot be read"), std::string::npos);
}

TEST_F(InstalledLarge, C99BuildsWithPkgConfig) {
  const fs::path libraries = library().parent_path();
  const std::string program = directory_ / "instructions";
  output_of(
      {"env", "PKG_CONFIG_PATH=" + (libraries / "pkgconfig").string(), "sh", "-c",
       "cc -std=c99 -pedantic -Wall -Wextra -Werror $0 -o $1 $(pkg-config --cflags --libs unspool)",
       examples_ + "/instructions.c", program});
  EXPECT_TRUE(output_of({"env", "LD_LIBRARY_PATH=" + libraries.string(), program,
                         sample_ + "/trace.bin", "protocol=etm4", "elf=" + sample_ + "/queens"})
                  .starts_with("38330 instructions"));
  EXPECT_NE(output_of({"readelf", "-d", program}).find("[libunspool.so.0]"), std::string::npos);
}

TEST_F(InstalledLarge, ExportsThePublicInterfaceAlone) {
  std::string headers;
  for (const auto& entry : fs::directory_iterator(prefix_ + "/include/unspool"))
    headers += read_file(entry.path());
  const std::set<std::string> declared = words_of(headers, "_");

  std::set<std::string> exported;
  for (std::string symbol : lines(output_of({"nm", "-DCj", "--defined-only", library()}))) {
    if (symbol.starts_with("UNSPOOL_C")) continue;  // the versions themselves
    // Only the C++ interface's version changes with the library's.
    EXPECT_EQ(symbol.ends_with("@@UNSPOOL_C_1"), symbol.starts_with("unspool_")) << symbol;
    if (const size_t of = symbol.find(" for "); of != symbol.npos) symbol.erase(0, of + 5);
    symbol = symbol.substr(0, symbol.find_first_of("([<@"));
    exported.insert(symbol);
    EXPECT_TRUE(symbol.starts_with("unspool::") || symbol.starts_with("unspool_")) << symbol;
    for (const std::string& word : words_of(symbol, "_"))
      EXPECT_TRUE(declared.contains(word)) << symbol;
  }
  for (const std::string& word :
       words_of(read_file(prefix_ + "/include/unspool/unspool.h"), "_(")) {
    const std::string function = word.substr(0, word.find('('));
    if (word.starts_with("unspool_") && function != word) {
      EXPECT_TRUE(exported.contains(function)) << function;
    }
  }
  // The command uses much of the C++ interface, and nothing else.
  std::vector<std::string> link = {"c++", "-o", directory_ / "command"};
  for (const auto& entry : fs::directory_iterator(source_dir() / "src/cli")) {
    if (entry.path().extension() != ".cc") continue;
    const fs::path object =
        build_dir() / "src/CMakeFiles/unspool_cli.dir/cli" / entry.path().filename();
    link.push_back(object.string() + ".o");
  }
  link.push_back(library());
  std::istringstream flags(output_of({"pkg-config", "--libs", "fmt", "absl_strings", "absl_time"}));
  for (std::string flag; flags >> flag;) link.push_back(flag);
  output_of(link);
}

TEST_F(InstalledLarge, TheManualsLinksHold) {
  size_t links = 0;
  for (const auto& page : fs::recursive_directory_iterator(prefix_ + "/share/doc/unspool")) {
    if (page.path().extension() != ".md") continue;
    const std::string text = read_file(page.path());
    for (size_t at = 0; (at = text.find("](", at)) != text.npos; ++links) {
      at += 2;
      const std::string target = text.substr(at, text.find_first_of("#)", at) - at);
      EXPECT_TRUE(target.starts_with("http") || fs::exists(page.path().parent_path() / target))
          << page.path().filename() << " links to " << target;
    }
  }
  EXPECT_GT(links, 100U);
}

TEST_F(InstalledLarge, RecordFindsItsPlugin) {
  const std::string command = prefix_ + "/bin/unspool";
  const std::string trace = directory_ / "run.trace";
  output_of({command, "record", "-o", trace, "--", sample_ + "/queens"});
  EXPECT_NE(output_of({command, "profile", trace}).find("26,370"), std::string::npos);
}

TEST_F(InstalledLarge, ManPagesAndCompletionHaveEveryOption) {
  const std::string bash = prefix_ + "/share/bash-completion/completions/unspool";
  const auto complete = [&](std::vector<std::string> words) {
    words.insert(
        words.begin(),
        {"bash", "-c",
         R"(. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _unspool; echo "${COMPREPLY[*]}")",
         bash, "unspool"});
    return output_of(words);
  };
  EXPECT_EQ(complete({"dec"}), "decode\n");
  EXPECT_EQ(complete({"coverage", "-f", "c"}), "cobertura\n");
  EXPECT_EQ(complete({"decode", "--color", "=", "n"}), "never\n");
  EXPECT_EQ(complete({"decode", "--protocol", "etm"}), "etm4 etm3\n");
  EXPECT_EQ(complete({"compat", "trc"}), "trc_pkt_lister\n");
  EXPECT_EQ(complete({"record", "--", "program", "--o"}), "\n");

  const std::string zsh = prefix_ + "/share/zsh/site-functions/_unspool";
  const std::vector<std::string> commands = commands_in_help();
  ASSERT_GE(commands.size(), 12U);
  for (const std::string& command : commands) {
    const Finished page = run({"groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=400n",
                               prefix_ + "/share/man/man1/unspool-" + command + ".1"});
    EXPECT_EQ(page.err, "");
    const std::string specifications =
        output_of({"zsh", "-fc",
                   R"(_arguments() { print -l -- "$@" }; words=(unspool $1 -); CURRENT=3; . $0)",
                   zsh, command});
    const std::set<std::string> offers[] = {words_of(page.out, "-"), words_of(specifications, "-"),
                                            words_of(complete({command, "-"}), "-")};
    for (const std::string& line : lines(output_of({unspool_path(), command, "--help"}))) {
      if (!line.starts_with("  -") || line.starts_with("  -h,")) continue;
      for (const std::string& name : words_of(line.substr(0, line.find(' ', 2)), "-"))
        for (const auto& offer : offers)
          EXPECT_TRUE(offer.contains(name)) << command << ' ' << name;
    }
  }
}

TEST(SubprojectLarge, ImposesNothing) {
  const TempDir project;
  project.write("main.cc", "int main() {}\n");
  project.write("CMakeLists.txt",
                "cmake_minimum_required(VERSION 3.25)\nproject(user CXX)\n"
                "add_subdirectory(\"" +
                    source_dir().string() +
                    "\" unspool)\n"
                    "add_executable(user main.cc)\n"
                    "target_link_libraries(user PRIVATE unspool::unspool)\n");
  output_of({"cmake", "-S", project.path(), "-B", project / "build", "-G", "Ninja"});
  const std::string all = output_of({"ninja", "-C", project / "build", "-t", "commands", "all"});
  EXPECT_NE(all.find("src/engine/worker.cc"), all.npos);
  for (const char* unwanted : {"src/cli/", "plugin/", "_test.cc", "libunspool.so"})
    EXPECT_EQ(all.find(unwanted), all.npos) << unwanted;
  const std::vector<std::string> commands = lines(all);
  const auto compile = std::ranges::find_if(
      commands, [&](const std::string& each) { return each.ends_with(project / "main.cc"); });
  ASSERT_NE(compile, commands.end());
  for (const char* flag : {" -W", " -f", " -D", " -O", "/src"})
    EXPECT_EQ(compile->find(flag), compile->npos) << *compile;
  output_of({"cmake", "--install", project / "build", "--prefix", project / "prefix"});
  EXPECT_FALSE(fs::exists(project / "prefix"));
}

}  // namespace
}  // namespace unspool::test
