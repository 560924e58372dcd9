// Each parser, as a function of bytes. main.cc gives one to libFuzzer, and tests/fuzz runs them
// all.
#pragma once

#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "unspool/capture.h"

namespace unspool::fuzz {

using Seed = std::vector<uint8_t>;
using Seeds = std::vector<Seed>;

struct Target {
  std::string name;
  // It may refuse its input with Error. Any other exception is a finding.
  std::function<void(Bytes)> run;
  // Small and sound inputs to start from.
  std::function<Seeds()> seeds;
};

// A wrong result.
struct Finding : std::logic_error {
  using std::logic_error::logic_error;
};

std::vector<Target> protocol_targets();
std::vector<Target> container_targets();
std::vector<Target> code_targets();
std::vector<Target> stub_targets();
std::vector<Target> doctor_targets();
std::vector<Target> all_targets();

// The message with which the target refused `input`; empty if it took it.
std::string refusal_of(const Target& target, Bytes input);

// Consumes a little-endian number. Past the end of the input there are zeros.
uint64_t take(Bytes& input, size_t size);
Seed seed_of(std::string_view text);
Seed operator+(Seed first, Bytes second);

// Decodes carefully and in one faster way. `choice` picks the way, and whether to list packets.
void compare_ways(const Capture& capture, uint8_t choice);
// Asks for all that is known of the code at the start of each mapping.
void look_at(const Code& code, uint64_t bytes_of_each);

}  // namespace unspool::fuzz
