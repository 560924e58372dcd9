// Captures that name files which they should not.
#include <elf.h>
#include <gtest/gtest.h>
#include <sys/stat.h>

#include "safety/capped.h"

namespace unspool::test {
namespace {

namespace fs = std::filesystem;

void expect_quickly(const TempDir& directory, const std::vector<std::string>& arguments,
                    const std::string& message) {
  const Finished finished = run_capped(directory, arguments);
  EXPECT_LE(finished.status, 1) << message;
  EXPECT_TRUE(holds(finished.err, message)) << message << " is not in " << finished.err;
}

std::string bundle_of(const std::string& trace) {
  return R"({"type": "intel-pt", "processes": [{"pid": 5, "modules": [], "threads": [{"tid": 7,
    "iptTrace": ")" +
         trace + R"("}]}],
    "cpuInfo": {"vendor": "GenuineIntel", "family": 6, "model": 85, "stepping": 4}})";
}

TEST(NamedFile, ThatIsAFifoOrADeviceIsNotWaitedFor) {
  for (const char* name : {"trace.bin", "queens", "cpu_0.ini", "trace.ini", "snapshot.ini"}) {
    const SampleCopy copy;
    fs::remove(copy / name);
    ASSERT_EQ(mkfifo((copy / name).c_str(), 0600), 0);
    expect_quickly(copy, {"profile", "."}, "is not a regular file");
    fs::remove(copy / name);
    fs::create_symlink("/dev/zero", copy / name);
    expect_quickly(copy, {"profile", "."}, "is not a regular file");
  }
  const SampleCopy copy;
  fs::remove(copy / "queens.c");
  ASSERT_EQ(mkfifo((copy / "queens.c").c_str(), 0600), 0);
  EXPECT_EQ(run_after("", copy, {"decode", ".", "--source"}).status, 0);
  copy.write("trace.json", bundle_of("queens.c"));
  expect_quickly(copy, {"decode", "trace.json"}, "is not a regular file");
  copy.write("ptout.0", PtPackets().psb().psbend().bytes());
  ASSERT_EQ(mkfifo((copy / "ptout.sideband").c_str(), 0600), 0);
  expect_quickly(copy, {"info", "ptout.0"}, "is not a regular file");
}

TEST(NamedFile, ThatIsHugeIsNotReadThrough) {
  const SampleCopy copy;
  write_huge(copy, "queens", read_file(copy / "queens"));
  write_huge(copy, "queens.c", "");
  for (const char* command : {"profile", "coverage", "report", "doctor"})
    expect_quickly(copy, {command, "."}, "");
  expect_quickly(copy, {"decode", ".", "--source"}, "over 64 MiB");
  copy.write("queens.c", std::string(5 << 20, '\n'));
  expect_quickly(copy, {"decode", ".", "--source"}, "4,194,304 lines");
}

TEST(NamedFile, OutsideASnapshotIsReadOnlyIfItIsPlainlyCodeOrTrace) {
  const SampleCopy copy;
  const TempDir home;
  std::string code = read_file(copy / "queens");
  const auto is_read = [&](const std::string& name, unsigned mode, const std::string& setup = "") {
    chmod(home.write(name, code).c_str(), mode);
    fs::remove(copy / "queens");
    fs::create_symlink(home / name, copy / "queens");
    const Finished finished = run_after(setup, copy, {"decode", "."});
    EXPECT_EQ(holds(finished.err, "set UNSPOOL_ALLOW to"), finished.status != 0) << finished.err;
    return finished.status == 0;
  };
  EXPECT_TRUE(is_read(".cache/program", 0700));
  code[offsetof(Elf64_Ehdr, e_type)] = ET_CORE;
  EXPECT_FALSE(is_read("core", 0644));
  code[0] = 0;
  EXPECT_TRUE(is_read("memory.BIN", 0644));
  EXPECT_FALSE(is_read("memory.bin", 0600));
  EXPECT_FALSE(is_read(".keys/memory.bin", 0644));
  EXPECT_FALSE(is_read("letter.txt", 0644));
  EXPECT_TRUE(is_read("letter.txt", 0600, "export UNSPOOL_ALLOW=/absent:" + home.path()));
}

TEST(NamedFile, ThatMayBePrivateIsNeitherTraceNorCode) {
  const SampleCopy copy;
  const TempDir home;
  const std::string secret = home.write("secret", read_file(copy / "trace.bin"));
  copy.write(".secret", read_file(secret));
  const std::string description = read_file(copy / "trace.ini");
  for (const std::string& name :
       {secret, fs::relative(secret, copy.path()).native(), std::string(".secret")}) {
    copy.write("trace.ini", description);
    replace_in(copy, "trace.ini", "trace.bin", name);
    expect_quickly(copy, {"packets", "."}, "may be a private file");
    copy.write("trace.json", bundle_of(name));
    expect_quickly(copy, {"packets", "trace.json"}, "may be a private file");
  }

  copy.write("perf.data", recording_of(home.write("key", "\xb8KEY!\x0f\x05")).file());
  const Finished refused = run_after("", copy, {"decode", "perf.data", "-d"});
  EXPECT_TRUE(holds(refused.err, "may be a private file")) << refused.err;
  EXPECT_FALSE(holds(refused.out, "2159454"));
  EXPECT_TRUE(holds(run_after("", copy, {"decode", "perf.data", "-d", "--symfs", home.path()}).out,
                    "2159454"));
}

TEST(NamedFile, IsShownAsSourceOnlyIfItIsNamedAsSource) {
  const SampleCopy copy;
  const TempDir home;
  const auto is_shown = [&](const std::string& name, unsigned mode) {
    chmod(home.write(name, repeated(100, "SECRET\n")).c_str(), mode);
    fs::remove(copy / "queens.c");
    fs::create_symlink(home / name, copy / "queens.c");
    const bool listed = holds(run_after("", copy, {"decode", ".", "--source"}).out, "SECRET");
    for (const std::vector<std::string>& command :
         {std::vector<std::string>{"decode", ".", "--source"},
          {"decode", ".", "--source", "--around", "solve"},
          {"profile", ".", "--annotate", "solve"},
          {"profile", ".", "--annotate", "solve", "-f", "json"}}) {
      const Finished finished = run_after("", copy, command);
      EXPECT_EQ(holds(finished.out, "SECRET"), listed);
      EXPECT_EQ(holds(finished.err, "set UNSPOOL_ALLOW to " + home.path()), !listed)
          << finished.err;
    }
    return listed;
  };
  EXPECT_TRUE(is_shown(".cargo/main.c", 0644));
  EXPECT_FALSE(is_shown("main.c", 0600));
  EXPECT_TRUE(holds(run_after("", copy, {"report", ".", "--source-root", home.path()}).err,
                    "only its owner"));
  EXPECT_FALSE(is_shown("id_rsa", 0644));
}

}  // namespace
}  // namespace unspool::test
