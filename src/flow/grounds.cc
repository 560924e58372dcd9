#include "flow/grounds.h"

#include "flow/run_table.h"

namespace unspool {
namespace {

constexpr uint32_t kNoMode = UINT32_MAX;

}  // namespace

Grounds::Grounds(const CodeMap& code) : code_(code) { clear(); }

void Grounds::clear() {
  grounds_.assign(1, {.alone = true});
  stamps_.assign(1, kNoMode);
  indices_.clear();
  recent_ = {};
}

uint32_t Grounds::of(uint32_t mode, uint64_t start, uint64_t end) {
  const auto suits = [&](const Recent& recent) {
    return start >= recent.start && start < recent.end && stamps_[recent.ground] == mode;
  };
  if (!suits(recent_[0])) std::swap(recent_[0], recent_[1]);
  if (!suits(recent_[0])) {
    const std::optional<MappingInfo> mapping = code_.mapping(tag_space(mode), start);
    if (!mapping || start >= mapping->end) return kNone;
    const Key key{mapping->start, mapping->end, mapping->offset,
                  uint64_t{mapping->image} << 8 | static_cast<uint8_t>(tag_isa(mode))};
    recent_[0] = {intern(key, {.mapping = *mapping}, mode), mapping->start, mapping->end};
  }
  return end > start && end <= recent_[0].end ? recent_[0].ground : kNone;
}

uint32_t Grounds::only(uint32_t mode) { return intern({0, 0, mode, 0}, {.alone = true}, mode); }

uint32_t Grounds::both(uint32_t a, uint32_t b, uint32_t mode) {
  return includes(a, b) ? a : intern({1, 0, a, b}, {.parts = {a, b}}, mode);
}

bool Grounds::holds(uint32_t ground, uint32_t mode) {
  if (stamps_[ground] == mode) return true;
  const auto& [mapping, parts, alone] = grounds_[ground];
  if (alone || tag_isa(stamps_[ground]) != tag_isa(mode)) return false;
  const bool holding = parts[0] != kNone ? holds(parts[0], mode) && holds(parts[1], mode)
                                         : code_.mapping(tag_space(mode), mapping.start) == mapping;
  if (holding) stamps_[ground] = mode;
  return holding;
}

uint32_t Grounds::intern(const Key& key, const Ground& ground, uint32_t mode) {
  const auto [entry, is_new] = indices_.try_emplace(key, static_cast<uint32_t>(size()));
  if (is_new) {
    grounds_.push_back(ground);
    stamps_.emplace_back();
  }
  stamps_[entry->second] = mode;
  return entry->second;
}

// Grounds are joined one mapping at a time, so only the first part can have parts.
bool Grounds::includes(uint32_t whole, uint32_t part) const {
  for (; whole != kNone; whole = grounds_[whole].parts[0]) {
    if (whole == part || grounds_[whole].parts[1] == part) return true;
  }
  return false;
}

}  // namespace unspool
