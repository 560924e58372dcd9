#include "target.h"

#include <algorithm>

#include "support/ways.h"

namespace unspool::fuzz {

std::vector<Target> all_targets() {
  std::vector<Target> all;
  for (const auto group :
       {protocol_targets, container_targets, code_targets, stub_targets, doctor_targets})
    for (Target& target : group()) all.push_back(std::move(target));
  return all;
}

std::string refusal_of(const Target& target, Bytes input) {
  try {
    target.run(input);
  } catch (const Error& error) {
    if (error.problem().cause.empty() || error.problem().remedy.empty())
      throw Finding(std::string("a refusal lacks its cause or its remedy: ") + error.what());
    return error.what();
  }
  return {};
}

uint64_t take(Bytes& input, size_t size) {
  const Bytes taken = input.first(std::min(size, input.size()));
  input = input.subspan(taken.size());
  return load_all(taken);
}

Seed seed_of(std::string_view text) { return {text.begin(), text.end()}; }

Seed operator+(Seed first, Bytes second) {
  for (const uint8_t byte : second) first.push_back(byte);
  return first;
}

void compare_ways(const Capture& capture, uint8_t choice) {
  const ReadOptions options{.time = bit(choice, 3), .packets = bits(choice, 6, 4) == 7};
  const std::string found = test::difference_in_one_way(capture, options, bits(choice, 2, 0));
  if (!found.empty()) throw Finding(found);
}

void look_at(const Code& code, uint64_t bytes_of_each) {
  constexpr size_t kMost = 8;
  for (SpaceId space = 0; space < std::min<SpaceId>(code.space_count(), kMost); ++space) {
    std::vector<MappingInfo> mappings = code.mappings(space);
    mappings.resize(std::min(mappings.size(), kMost));
    for (const MappingInfo& mapping : mappings) {
      if (mapping.end < mapping.start) throw Finding("a mapping ends before it starts");
      for (uint64_t at = 0; at < std::min(mapping.end - mapping.start, bytes_of_each); at += 16) {
        const uint64_t address = mapping.start + at;
        for (const auto& symbol : {code.symbol(space, address), code.perf_symbol(space, address)})
          if (symbol) demangle(symbol->name);
        static_cast<void>(code.frames(space, address));
      }
    }
  }
}

}  // namespace unspool::fuzz
