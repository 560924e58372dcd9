// Captures that name files which they should not, and input past the limits of docs/limits.md.
#include <elf.h>
#include <fmt/core.h>
#include <gtest/gtest.h>
#include <sys/stat.h>
#include <zstd.h>

#include <array>

#include "encoders/etrace_writer.h"
#include "encoders/perf_writer.h"
#include "encoders/pt_packets.h"
#include "safety/harness.h"

namespace unspool::test {
namespace {

namespace fs = std::filesystem;

// The address sanitizer reserves terabytes, and watches the memory itself.
#if defined(__SANITIZE_ADDRESS__)
constexpr bool kSanitized = true;
#elif defined(__has_feature)
constexpr bool kSanitized = __has_feature(address_sanitizer);
#else
constexpr bool kSanitized = false;
#endif

// Within 1 GiB of memory, besides mapped files, and a few seconds of the processor.
void expect_quickly(const TempDir& directory, std::vector<std::string> arguments,
                    const std::string& message) {
  arguments.insert(arguments.end(), {"-j", "1"});
  const Finished finished =
      run_after(kSanitized ? "ulimit -t 60" : "ulimit -t 5 -d 1048576", directory, arguments);
  EXPECT_LE(finished.status, 1) << message;
  EXPECT_TRUE(holds(finished.err, message)) << message << " is not in " << finished.err;
}

std::string repeated(size_t count, const std::string& text) {
  std::string all;
  while (count-- > 0) all += text;
  return all;
}

// It takes no room on the disk.
void write_huge(const TempDir& directory, const std::string& name, const std::string& start) {
  fs::resize_file(directory.write(name, start), uint64_t{64} << 30);
}

PerfWriter recording_of(const std::string& image) {
  PerfWriter perf;
  perf.intel_pt().at(0, 0, 7, 7).comm("app").mmap(0x1000, 0x1000, 0, image);
  perf.at(100, 0, 7, 7).itrace_start();
  perf.at(900, 0, 7, 7).trace(PtPackets().psb().mode_exec(64).psbend().pge(0x1000).pgd().bytes());
  return perf;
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
}

TEST(NamedFile, ThatIsHugeIsNotReadThrough) {
  const SampleCopy copy;
  write_huge(copy, "queens", read_file(copy / "queens"));
  write_huge(copy, "queens.c", "");
  for (const char* command : {"profile", "coverage", "report", "doctor"})
    expect_quickly(copy, {command, "."}, "");
  expect_quickly(copy, {"decode", ".", "--source"}, "");
  write_huge(copy, "perf-7.map", "");
  copy.write("perf.data", recording_of("//anon").file());
  expect_quickly(copy, {"decode", "perf.data"}, "is over 1 GiB");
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
    EXPECT_EQ(holds(run_after("", copy, {"profile", ".", "--annotate", "solve"}).out, "SECRET"),
              listed);
    return listed;
  };
  EXPECT_TRUE(is_shown(".cargo/main.c", 0644));
  EXPECT_FALSE(is_shown("main.c", 0600));
  EXPECT_FALSE(is_shown("id_rsa", 0644));
}

TEST(Limits, OfASnapshotLarge) {
  const auto expect_refusal = [](const char* file, const std::string& more, const char* message) {
    const SampleCopy copy;
    copy.write(file, read_file(copy / file) + more);
    expect_quickly(copy, {"profile", "."}, message);
  };
  expect_refusal("cpu_0.ini", "a=" + std::string(70'000, 'a'), "longer than 65536 bytes");
  expect_refusal("cpu_0.ini", repeated(65'536, "[dump]\na=1\n"), "more than 65536 dumps");
  expect_refusal("etm_0.ini", "[regs]\nTRCIDR8=1025\n", "1024");

  const SampleCopy copy;
  replace_in(copy, "trace.ini", "=buffer0", "=" + repeated(4097, "buffer0,"));
  expect_quickly(copy, {"profile", "."}, "more than 4096 buffers");
  replace_in(copy, "snapshot.ini", "device0=cpu_0.ini\n", repeated(4096, "device=cpu_0.ini\n"));
  expect_quickly(copy, {"profile", "."}, "more than 4096 devices");
  write_huge(copy, "snapshot.ini", "");
  expect_quickly(copy, {"profile", "."}, "larger than 16 MiB");
}

TEST(Limits, OfOtherText) {
  const SampleCopy copy;
  copy.write("trace.json", std::string(15 << 20, '['));
  expect_quickly(copy, {"decode", "trace.json"}, "nested more than 64 deep");
  write_huge(copy, "trace.json", "{");
  expect_quickly(copy, {"decode", "trace.json"}, "over 16 MiB");
  copy.write("reply.xml", "<btrace>" + repeated(2000, repeated(1000, "<a>")));
  expect_quickly(copy, {"decode", "reply.xml"}, "more tags");
  write_huge(copy, "reply.xml", "<btrace>" + std::string(70'000, ' '));
  expect_quickly(copy, {"decode", "reply.xml"}, "over 1 GiB");
  copy.write("ptout.0", PtPackets().psb().psbend().bytes());
  write_huge(copy, "ptout.sideband", "");
  expect_quickly(copy, {"decode", "ptout.0"}, "over 64 MiB");
  expect_quickly(copy, {"coverage", ".", "--exclude-from", "reply.xml"}, "over 16 MiB");
}

TEST(Limits, OfBinaryTraces) {
  const TempDir directory;
  directory.write("mtb", std::string((16 << 20) + 8, '\0'));
  expect_quickly(directory, {"decode", "mtb", "--protocol", "mtb"}, "16 MiB");
  EtraceWriter etrace;
  etrace.begin();
  for (uint16_t cpu = 0; cpu <= 1024; ++cpu) etrace.exec({{0x1000, 0x1004}}, cpu);
  directory.write("etrace", etrace.bytes);
  expect_quickly(directory, {"info", "etrace", "--set", "ISA=a64"}, "1024");
}

TEST(Limits, OfCompressedDebugInformation) {
  const SampleCopy copy;
  output_of({"aarch64-linux-gnu-objcopy", "--compress-debug-sections=zlib", copy / "queens"});
  std::string program = read_file(copy / "queens");
  const size_t header = program.find(std::string("\1\0\0\0\0\0\0\0\x65\4\0\0", 12));
  ASSERT_NE(header, std::string::npos);
  program[header + offsetof(Elf64_Chdr, ch_size) + 4] = 1;
  copy.write("queens", program);
  expect_quickly(copy, {"coverage", "."}, "would unpack to over 256 MiB");
}

TEST(Limits, OfCompressedRecordsLarge) {
  // Records that say nothing, 4 GiB of them.
  const std::string idle =
      repeated(512, std::string("\x44\0\0\0\0\0\0\x80", 8) + std::string(0x7ff8, '\0'));
  std::string frame(1 << 15, '\0');
  frame.resize(ZSTD_compress(frame.data(), frame.size(), idle.data(), idle.size(), 1));
  ASSERT_LT(frame.size(), size_t{1} << 15);
  const std::array<uint64_t, 1> head = {81 | (8 + frame.size()) << 48};
  const std::string record = std::string(reinterpret_cast<const char*>(head.data()), 8) + frame;
  const TempDir directory;
  directory.write("perf.data",
                  std::string("PERFILE2\x10\0\0\0\0\0\0\0", 16) + repeated(256, record));
  expect_quickly(directory, {"info", "perf.data"}, "grows beyond");
}

}  // namespace
}  // namespace unspool::test
