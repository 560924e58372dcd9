#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <elf.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <optional>
#include <set>

#include "base/plain_text.h"
#include "capture/qemu/record_file.h"
#include "code/elf_file.h"
#include "unspool/record.h"

namespace unspool {
namespace {

namespace fs = std::filesystem;

struct Target {
  uint16_t machine;
  uint8_t elf_class;
  const char* emulator;
  const char* sysroot;  // of Debian's cross toolchain
};

constexpr Target kTargets[] = {
    {EM_X86_64, ELFCLASS64, "qemu-x86_64", "/usr/x86_64-linux-gnu"},
    {EM_386, ELFCLASS32, "qemu-i386", "/usr/i686-linux-gnu"},
    {EM_AARCH64, ELFCLASS64, "qemu-aarch64", "/usr/aarch64-linux-gnu"},
    {EM_ARM, ELFCLASS32, "qemu-arm", "/usr/arm-linux-gnueabihf"},
    {EM_RISCV, ELFCLASS64, "qemu-riscv64", "/usr/riscv64-linux-gnu"},
    {EM_RISCV, ELFCLASS32, "qemu-riscv32", "/usr/riscv32-linux-gnu"},
};

bool is_file(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

// As a shell would find it.
std::string find_program(const std::string& name, const char* remedy) {
  if (name.find('/') != std::string::npos) return name.starts_with('-') ? "./" + name : name;
  const char* search = std::getenv("PATH");
  const std::vector<std::string> directories =
      absl::StrSplit(search != nullptr ? search : "/usr/bin:/bin", ':');
  for (const std::string& directory : directories) {
    const fs::path path = fs::path(directory.empty() ? "." : directory) / name;
    if (is_file(path) && access(path.c_str(), X_OK) == 0) return path;
  }
  throw Error({name, "is not on the PATH", remedy});
}

const Target& target_of(const std::string& path, const std::optional<ElfFile>& elf, Bytes bytes) {
  if (as_text(bytes).starts_with("#!"))
    throw Error({path, "is a script", "record its interpreter, with the script as an argument"});
  if (!elf || (elf->type() != ET_EXEC && elf->type() != ET_DYN))
    throw Error({path, "is not a linked ELF program", "name a Linux program"});
  for (const Target& target : kTargets) {
    if (target.machine == elf->machine() && target.elf_class == bytes[EI_CLASS] &&
        bytes[EI_DATA] == ELFDATA2LSB)
      return target;
  }
  throw Error({path, "is not for little-endian x86, Arm or RISC-V",
               "name its QEMU too, as in `unspool record -- qemu-mips PROGRAM`"});
}

// Empty if the program needs none, or QEMU has been told of one.
std::string find_sysroot(const std::string& path, const ElfFile& elf, const Target& target) {
  const ElfSection* section = elf.section(".interp");
  if (section == nullptr || std::getenv("QEMU_LD_PREFIX") != nullptr) return {};
  const std::string loader(before_nul(as_text(elf.bytes(*section))));
  if (is_file(loader)) return {};
  if (is_file(target.sysroot + loader)) return target.sysroot;
  throw Error({path, fmt::format("needs {}, which is not here nor in {}", loader, target.sysroot),
               "install the target's C library, or give its directory with --sysroot"});
}

std::string plugin_option(const RecordOptions& options, const std::string& elf) {
  const auto quoted = [](const std::string& text) {
    return absl::StrReplaceAll(text, {{",", ",,"}});
  };
  return fmt::format("file={},out={}{}", quoted(options.plugin), quoted(options.output),
                     elf.empty() ? "" : ",elf=" + quoted(elf));
}

bool is_system_qemu(const fs::path& name) {
  return name.filename().string().starts_with("qemu-system-");
}

std::vector<std::string> with_own_qemu(const RecordOptions& options) {
  std::vector<std::string> command = options.command;
  command[0] = find_program(command[0], "install it");
  std::string firmware;
  for (size_t i = 1; i + 1 < command.size(); ++i) {
    if ((command[i] == "-kernel" || command[i] == "--kernel") && is_file(command[i + 1]) &&
        ElfFile::open(Buffer::map(command[i + 1])))
      firmware = command[i + 1];
  }
  if (!options.sysroot.empty()) {
    if (is_system_qemu(command[0]))
      throw Error({command[0], "emulates a machine, which has no sysroot", "leave --sysroot out"});
    command.insert(command.begin() + 1, {"-L", options.sysroot});
  }
  command.insert(command.begin() + 1, {"-plugin", plugin_option(options, firmware)});
  return command;
}

bool is_qemu(const std::string& name) {
  const std::string file = fs::path(name).filename();
  return is_system_qemu(name) ||
         (file.starts_with("qemu-") && file.find_first_of("-.", 5) == std::string::npos);
}

// As when a library is missing: the program has a loader, and only one file's code ran.
bool only_loader_ran(const qemu::RecordFile& file) {
  std::string program;
  std::set<std::string> mapped;
  for (const qemu::RecordFile::Item& item : file.items) {
    if (item.head.kind == kItemProgram) program = item.path();
    if (item.head.kind == kItemMapping) mapped.insert(item.path());
  }
  if (mapped.size() != 1 || !file.problems.empty() || !is_file(program)) return false;
  const std::optional<ElfFile> elf = ElfFile::open(Buffer::map(program));
  return elf && elf->section(".interp") != nullptr && !mapped.contains(program);
}

}  // namespace

std::vector<std::string> recording_command(const RecordOptions& options) {
  const std::string& name = options.command.at(0);
  // QEMU would pass over it, and use this machine's libraries.
  if (std::error_code ignored;
      !options.sysroot.empty() && !fs::is_directory(options.sysroot, ignored))
    throw Error({options.sysroot, "is not a directory", "give --sysroot the one that holds lib/"});
  if (is_qemu(name)) return with_own_qemu(options);
  const std::string path = find_program(name, "write its path, as in ./PROGRAM");
  const Buffer contents = Buffer::map(path);
  const std::optional<ElfFile> elf = ElfFile::open(contents);
  const Target& target = target_of(path, elf, contents.bytes());
  if (access(path.c_str(), X_OK) != 0)
    throw Error({path, "is not executable", "allow that with chmod +x"});

  std::vector<std::string> command = {find_program(target.emulator, "install qemu-user"), "-plugin",
                                      plugin_option(options, path), "-0", name};
  const std::string sysroot =
      options.sysroot.empty() ? find_sysroot(path, *elf, target) : options.sysroot;
  if (!sysroot.empty()) command.insert(command.end(), {"-L", sysroot});
  command.push_back(path);
  command.insert(command.end(), options.command.begin() + 1, options.command.end());
  return command;
}

std::vector<Problem> finish_recording(const std::string& output, const std::string& name,
                                      int signal) {
  const Buffer contents = Buffer::map(output);
  const Problem empty{name, "is not written, as QEMU ran no instruction",
                      "see QEMU's message above"};
  if (contents.size() == 0) throw Error(empty);
  const qemu::RecordFile file(name, contents);
  if (file.flows.empty()) throw Error(file.problems.empty() ? empty : file.problems.front());
  if (signal == 0 && only_loader_ran(file))
    throw Error({name, "is not written, as the loader did not start the program",
                 "see its message above; LD_LIBRARY_PATH and --sysroot say where libraries are"});
  if (std::error_code ignored; file.header.lost != 0 && fs::exists(name, ignored) &&
                               !fs::equivalent(name, output, ignored)) {
    throw Error({name, "is left as it was, since " + file.problems.front().cause,
                 file.problems.front().remedy});
  }
  const auto number = static_cast<uint32_t>(signal);
  std::fstream(output, std::ios::in | std::ios::out | std::ios::binary)
      .seekp(offsetof(RecordHeader, signal))
      .write(reinterpret_cast<const char*>(&number), sizeof number);
  return file.problems;
}

}  // namespace unspool
