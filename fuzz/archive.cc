#include "archive.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "base/buffer.h"
#include "programs.h"

namespace unspool::fuzz {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kDivider = "\n--- ";
constexpr size_t kMostFiles = 32;

bool stays_inside(std::string_view name) {
  const auto is_plain = [](char letter) { return letter >= ' ' && letter <= '~'; };
  return !name.starts_with('/') && name.find("..") == name.npos && name.size() < 100 &&
         std::ranges::all_of(name, is_plain);
}

// Returns the input's path.
std::string read_options(const std::string& text, const std::string& directory,
                         OpenOptions& options) {
  std::string input = directory;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    std::vector<std::string> words = absl::StrSplit(line, ' ');
    words.resize(3);
    const std::string& key = words[0];
    const std::string path = directory + "/" + words[1];
    const auto number = [&](size_t index) { return strtoull(words[index].c_str(), nullptr, 0); };
    if (key == "input" && stays_inside(words[1])) input = path;
    if (key == "elf") options.elfs.push_back({path});
    if (key == "raw") options.raws.push_back({path, number(2)});
    if (key == "sideband") options.settings["SIDEBAND"] = path;
    if (key == "protocol") options.protocol = words[1];
    if (key == "framing") options.framing = words[1];
    if (key == "set") options.settings[words[1]] = words[2];
    if (key == "trace-id") options.selection.trace_id = number(1);
    if (key == "cpu") options.selection.cpu = number(1);
    if (key == "tid") options.selection.tid = static_cast<int32_t>(number(1));
  }
  return input;
}

Capture open_live(const Buffer& contents, OpenOptions options) {
  int ends[2];
  if (pipe2(ends, O_NONBLOCK) != 0) throw std::runtime_error("cannot make a pipe");
  const absl::Cleanup closer = [&ends] { close(ends[0]); };
  const ssize_t written = write(ends[1], contents.bytes().data(), contents.size());
  close(ends[1]);
  if (static_cast<uint64_t>(written) != contents.size())
    throw Error({"input", "does not fit in a pipe", "make it shorter"});
  options.live = true;
  return Capture::open("/dev/fd/" + std::to_string(ends[0]), options);
}

}  // namespace

Archive Archive::unpack(Bytes bytes) {
  std::string_view rest = as_text(bytes);
  const auto up_to = [&rest](std::string_view end) {
    const std::string_view part = rest.substr(0, rest.find(end));
    rest.remove_prefix(std::min(part.size() + end.size(), rest.size()));
    return std::string(part);
  };
  Archive archive{up_to(kDivider)};
  while (!rest.empty() && archive.files.size() < kMostFiles) {
    std::string name = up_to("\n");
    archive.add(std::move(name), up_to(kDivider));
  }
  return archive;
}

Seed Archive::pack() const {
  std::string all = options;
  for (const auto& [name, contents] : files) all.append(kDivider).append(name + "\n" + contents);
  return seed_of(all);
}

Archive& Archive::add(std::string name, std::string_view contents) {
  files.emplace_back(std::move(name), contents);
  return *this;
}

Capture Archive::open(bool live) const {
  const fs::path directory = programs_directory() + "/input";
  fs::remove_all(directory);
  fs::create_directory(directory);
  for (const auto& [name, contents] : files) {
    if (!stays_inside(name)) continue;
    std::error_code ignored;
    if (name.find('/') != name.npos)
      fs::create_directories((directory / name).parent_path(), ignored);
    std::ofstream(directory / name, std::ios::binary) << contents;
  }
  OpenOptions opening{.symfs = programs_directory()};
  const std::string input = read_options(options, directory, opening);
  return live ? open_live(Buffer::map(input), opening) : Capture::open(input, opening);
}

}  // namespace unspool::fuzz
