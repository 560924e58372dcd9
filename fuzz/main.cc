// libFuzzer's hooks. It leaves the arguments that start with two dashes to us:
//
//   unspool_fuzz --list
//   unspool_fuzz --target=NAME --seed=DIRECTORY
//   unspool_fuzz --target=NAME [libFuzzer's flags] DIRECTORY... | FILE...
#include <fmt/core.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string_view>

#include "target.h"

namespace unspool::fuzz {
namespace {

Target& chosen() {
  static Target target;
  return target;
}

void write_seeds(const std::filesystem::path& directory) {
  std::filesystem::create_directories(directory);
  size_t number = 0;
  for (const Seed& seed : chosen().seeds())
    std::ofstream(directory / fmt::format("seed-{}", number++), std::ios::binary) << as_text(seed);
}

void heed(std::span<char*> arguments) {
  std::string_view seed_directory;
  bool lists = false;
  for (const std::string_view argument : arguments) {
    lists |= argument == "--list";
    if (argument.starts_with("--seed=")) seed_directory = argument.substr(argument.find('=') + 1);
    for (const Target& target : all_targets())
      if (argument == "--target=" + target.name) chosen() = target;
  }
  if (lists) {
    for (const Target& target : all_targets()) fmt::print("{}\n", target.name);
    std::exit(0);
  }
  if (!chosen().run) {
    fmt::print(stderr, "unspool_fuzz: name a target with --target=NAME; --list has the names\n");
    std::exit(2);
  }
  if (seed_directory.empty()) return;
  write_seeds(seed_directory);
  std::exit(0);
}

}  // namespace
}  // namespace unspool::fuzz

extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  unspool::fuzz::heed({*arguments, static_cast<size_t>(*count)});
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  unspool::fuzz::refusal_of(unspool::fuzz::chosen(), {data, size});
  return 0;
}
