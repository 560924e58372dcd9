#include <fmt/core.h>
#include <gtest/gtest.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <future>
#include <random>

#include "code/elf_file.h"
#include "code/program.h"
#include "support/process.h"
#include "unspool/error.h"

namespace unspool::test {
namespace {

namespace fs = std::filesystem;
using Command = std::vector<std::string>;

constexpr const char* kHeader = R"(
extern volatile int port;
inline __attribute__((always_inline)) int leaf(int x) {
  port = x;
  return port * 3;
}
)";

constexpr const char* kSource = R"(
#include "include/leaf.h"
volatile int port;
namespace outer {
struct Counter {
  __attribute__((always_inline)) int step(int x) {
    for (int i = 0; i < x; ++i) {
      if (port) total += leaf(i);
    }
    return total;
  }
  int total = 0;
};
template <typename T> __attribute__((noinline)) T twice(T x) {
  Counter counter;
  return counter.step(x) + leaf(counter.step(port));
}
}
extern "C" void _start() {
  while (true) port = outer::twice<int>(leaf(port)) + outer::twice<long>(port);
}
)";

std::string build(const TempDir& dir, Command command) {
  dir.write("include/leaf.h", kHeader);
  command.insert(command.end(), {"-O2", "-fno-exceptions", "-fno-unwind-tables"});
  return compile(dir, command, "main.cc", kSource);
}

std::vector<uint64_t> function_bytes(const std::string& path) {
  std::vector<uint64_t> addresses;
  for (const std::string& line : lines(output_of({"llvm-nm-19", "-nS", "--defined-only", path}))) {
    uint64_t start = 0;
    uint64_t size = 0;
    char type = 0;
    if (sscanf(line.c_str(), "%lx %lx %c", &start, &size, &type) != 3) continue;
    if (type == 'T' || type == 't' || type == 'W')
      for (uint64_t i = 0; i < size; ++i) addresses.push_back((start & ~1ULL) + i);
  }
  return addresses;
}

// A line for each address: "function file:line < caller file:line".
Command our_frames(const Code& code, const std::vector<uint64_t>& addresses, uint64_t bias = 0) {
  Command result;
  for (const uint64_t address : addresses) {
    std::string& text = result.emplace_back();
    for (const SourceFrame& frame : code.frames(0, address + bias))
      text += fmt::format("{}{} {}:{}", text.empty() ? "" : " < ", frame.function, frame.file,
                          frame.line);
  }
  return result;
}

Command our_frames(const std::string& path, const std::vector<uint64_t>& addresses) {
  CodeMap code;
  load_elf(code, path);
  return our_frames(code, addresses);
}

Command llvm_frames(const std::string& path, const std::vector<uint64_t>& addresses) {
  Command command = {"llvm-symbolizer-19", "--no-demangle", "--no-debuginfod", "--obj=" + path};
  for (const uint64_t address : addresses) command.push_back(fmt::format("{:#x}", address));
  const Command output = lines(output_of(command));
  Command result(1);
  for (size_t i = 0; i < output.size(); ++i) {
    if (output[i].empty()) {
      result.emplace_back();
      continue;
    }
    const std::string& function = output[i];
    const std::string& place = output[++i];
    result.back() +=
        fmt::format("{}{} {}", result.back().empty() ? "" : " < ", function,
                    fs::path(place.substr(0, place.rfind(':'))).lexically_normal().string());
  }
  result.resize(addresses.size());
  return result;
}

void expect_same(const Command& ours, const Command& theirs) {
  ASSERT_EQ(ours.size(), theirs.size());
  for (size_t i = 0; i < ours.size(); ++i) ASSERT_EQ(ours[i], theirs[i]) << "at byte " << i;
}

TEST(Lines, LargeAgreeWithLlvmSymbolizerAtEveryByte) {
  const Command builds[] = {
      {"clang-19", "--target=x86_64-linux-gnu", "-gdwarf-5"},
      {"clang-19", "--target=i386-linux-gnu", "-gdwarf-4", "-static"},
      {"clang-19", "--target=aarch64-linux-gnu", "-gdwarf-5", "-gdwarf64", "-gz",
       "-ffunction-sections"},
      {"clang-19", "--target=aarch64_be-linux-gnu", "-gdwarf-4"},
      {"clang-19", "--target=thumbv8m.main-none-eabi", "-gdwarf-4", "-fdebug-compilation-dir=."},
      {"x86_64-linux-gnu-gcc", "-gdwarf-5", "-gz"},
      {"x86_64-linux-gnu-gcc", "-gdwarf-4", "-gz=zlib-gnu"},
      {"x86_64-linux-gnu-gcc", "-gdwarf-3", "-no-pie"}};
  for (const Command& command : builds) {
    SCOPED_TRACE(testing::PrintToString(command));
    const TempDir dir;
    const std::string path = build(dir, command);
    const std::vector<uint64_t> addresses = function_bytes(path);
    const Command ours = our_frames(path, addresses);
    EXPECT_TRUE(std::ranges::any_of(
        ours, [](const std::string& text) { return std::ranges::count(text, '<') == 2; }));
    // LLVM does not read the older form of compression.
    if (command.back() == "-gz=zlib-gnu")
      output_of({"x86_64-linux-gnu-objcopy", "--decompress-debug-sections", path});
    expect_same(ours, llvm_frames(path, addresses));
  }
}

TEST(Lines, OfAssemblyTakeTheSymbolsName) {
  const TempDir dir;
  const std::string path =
      compile(dir, {"aarch64-linux-gnu-gcc", "-g"}, "a.s", ".global _start\n_start:\nnop\nret\n");
  EXPECT_EQ(our_frames(path, {address_of(path, "_start") + 4}),
            Command({"_start " + dir / "a.s" + ":4"}));
}

// LLVM 19 and binutils are no reference here: both can answer with the discarded function.
TEST(Lines, OfDiscardedFunctionsDoNotShadowFirmwareAtLowAddresses) {
  std::string source = "volatile int port;\nvoid _start(void) { for (;;) port = port * 5; }\n";
  source += "static inline void poke(int x) { port = x; }\nvoid unused(void) {\n";
  for (int i = 0; i < 100; ++i) source += fmt::format("poke({});\n", i);
  const TempDir dir;
  const std::string path =
      compile(dir,
              {"arm-linux-gnueabihf-gcc", "-g", "-O1", "-static", "-ffunction-sections",
               "-Wl,--gc-sections,--build-id=none,-Ttext=0x40"},
              "a.c", source + "}");
  const Command frames = our_frames(path, function_bytes(path));
  ASSERT_FALSE(frames.empty());
  expect_same(frames, Command(frames.size(), "_start " + dir / "a.c" + ":2"));
}

TEST(Lines, OfAnInlineFunctionAreThoseOfTheCopyThatWasKept) {
  const TempDir dir;
  dir.write("first.cc", "inline int f() { return 1; }\nint g() { return f(); }");
  const std::string path =
      compile(dir, {"x86_64-linux-gnu-gcc", "-g", "first.cc"}, "second.cc",
              "inline int f() { return 1; }\nextern \"C\" int _start() { return f(); }");
  EXPECT_EQ(our_frames(path, {address_of(path, "_Z1fv")}),
            Command({"_Z1fv " + dir / "first.cc" + ":1"}));
}

TEST(Lines, OfAFunctionAtAddressZero) {
  const TempDir dir;
  const std::string path =
      compile(dir, {"aarch64-linux-gnu-gcc", "-g", "-static", "-Wl,--build-id=none,-Ttext=0"},
              "a.c", "void _start(void) {}");
  EXPECT_EQ(our_frames(path, {0}), Command({"_start " + dir / "a.c" + ":1"}));
}

// A program, and what is known of it before it is stripped.
struct Split {
  explicit Split(const std::string& build_id)
      : path(build(dir, {"clang-19", "-g", "-Wl,--build-id=" + build_id})),
        addresses(function_bytes(path)),
        frames(our_frames(path, addresses)) {
    output_of({"llvm-objcopy-19", "--only-keep-debug", path, dir / "main.debug"});
    debug = read_file(dir / "main.debug");
    output_of(
        {"llvm-objcopy-19", "--strip-all", "--add-gnu-debuglink=" + dir / "main.debug", path});
    fs::remove(dir / "main.debug");
  }

  // Whether its symbols and lines are found with the debug file at `place`.
  [[nodiscard]] bool is_found(const std::string& place, const std::string& contents) const {
    const std::string file = dir.write(place, contents);
    CodeMap code;
    code.set_symfs(dir.path());
    load_elf(code, path);
    const bool found = code.symbol(0, addresses[0]).has_value();
    expect_same(our_frames(code, addresses), found ? frames : Command(frames.size()));
    fs::remove(file);
    return found;
  }

  TempDir dir;
  std::string path;
  std::vector<uint64_t> addresses;
  Command frames;
  std::string debug;
};

TEST(DebugFile, IsFoundByBuildIdOrLinkButNotFromAnotherBuild) {
  const Split split("0xabcdef0123456789");
  EXPECT_EQ(ElfFile::open(Buffer::map(split.path))->build_id(), "abcdef0123456789");
  const Split other("0xabcdef012345678a");
  for (const char* place : {"usr/lib/debug/.build-id/ab/cdef0123456789.debug", "main.debug",
                            ".debug/main.debug", "usr/lib/debug/main.debug"}) {
    EXPECT_TRUE(split.is_found(place, split.debug)) << place;
    EXPECT_FALSE(split.is_found(place, other.debug)) << place;
  }
  EXPECT_FALSE(split.is_found("main.debug", "not ELF"));
}

TEST(DebugFile, IsCheckedByItsCrcWithoutABuildId) {
  const Split split("none");
  EXPECT_TRUE(split.is_found("main.debug", split.debug));
  EXPECT_FALSE(split.is_found("main.debug", split.debug + "x"));
}

TEST(DebugFile, WhatDwzMovedOutIsReadOnlyFromTheRightFile) {
  const TempDir dir;
  const std::string path = build(dir, {"gcc", "-g", "-static"});
  const std::vector<uint64_t> addresses = function_bytes(path);
  const Command frames = our_frames(path, addresses);
  const std::string supplement = dir / "common.debug";
  fs::copy_file(path, dir / "twin");
  output_of({"dwz", "-m", supplement, "-M", supplement, path, dir / "twin"});
  expect_same(our_frames(path, addresses), frames);

  std::string other_build = read_file(supplement);
  const ElfFile right = *ElfFile::open(Buffer({other_build.begin(), other_build.end()}));
  const ElfSection* note = right.section(".note.gnu.build-id");
  other_build[note->offset + note->size - 1] ^= 1;
  fs::remove(supplement);
  const Command without = our_frames(path, addresses);
  EXPECT_NE(without, frames);
  dir.write("common.debug", other_build);
  expect_same(our_frames(path, addresses), without);

  fs::remove(supplement);
  ASSERT_EQ(mkfifo(supplement.c_str(), 0600), 0);
  expect_same(our_frames(path, addresses), without);
}

TEST(DebugFile, CanBeGivenAndServesManyThreadsAtAnyAddress) {
  const Split split("sha1");
  constexpr uint64_t kBias = 0x555500000000;
  CodeMap code;
  code.set_debug_file(load_elf(code, split.path, kBias),
                      Buffer({split.debug.begin(), split.debug.end()}));
  std::vector<std::future<Command>> answers;
  for (int i = 0; i < 4; ++i)
    answers.push_back(
        std::async(std::launch::async, [&] { return our_frames(code, split.addresses, kBias); }));
  for (auto& answer : answers) expect_same(answer.get(), split.frames);
}

TEST(Lines, ADamagedFileGivesAnErrorOrWhatIsLeft) {
  const TempDir dir;
  const std::string path = build(dir, {"clang-19", "-g", "-shared", "-fPIC"});
  const std::vector<uint64_t> addresses = function_bytes(path);
  const std::vector<uint8_t> intact = read_bytes(path);
  std::mt19937 random(1);
  int answered = 0;
  for (int round = 0; round < 1000; ++round) {
    std::vector<uint8_t> bytes = intact;
    for (int i = 0; i < 12; ++i) bytes[random() % bytes.size()] = random();
    if (round % 10 == 0) bytes.resize(random() % bytes.size());
    CodeMap code;
    try {
      code.map_elf(0, code.add_image({"damaged"}, Buffer(std::move(bytes))));
    } catch (const Error&) {
      continue;
    }
    for (size_t i = 0; i < addresses.size(); i += 16) {
      if (const auto symbol = code.symbol(0, addresses[i])) {
        ASSERT_LE(symbol->start, addresses[i]);
        ASSERT_GT(symbol->end, addresses[i]);
      }
      answered += code.frames(0, addresses[i]).empty() ? 0 : 1;
    }
  }
  EXPECT_GT(answered, 1000);
}

}  // namespace
}  // namespace unspool::test
