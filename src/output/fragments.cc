#include "output/fragments.h"

#include <algorithm>
#include <utility>

namespace unspool {

std::string_view Fragments::keep(SpaceId space, const Words& words, std::string_view text) {
  constexpr size_t kMaxBytes = size_t{32} << 20;
  // A second probe is a mispredicted branch, so the table is kept mostly empty.
  constexpr size_t kSlotsPerEntry = 4;
  const auto entry_size = [](size_t size) { return (sizeof(Header) + size + 7) / 8 * 8; };
  if (end_ + slots_.size() * sizeof(uint32_t) > kMaxBytes) *this = Fragments();
  if (++count_ * kSlotsPerEntry > slots_.size()) {
    --shift_;
    slots_.assign(2 * slots_.size(), 0);
    for (size_t place = kFirstPlace; place != end_;)
      place += entry_size(enter(static_cast<uint32_t>(place)).size);
  }

  const Header header{words, space, static_cast<uint32_t>(text.size())};
  const size_t place = end_;
  end_ += entry_size(text.size());
  entries_.resize(end_ + kReadable);
  char* const kept = reinterpret_cast<char*>(&entries_[place + sizeof header]);
  std::memcpy(&entries_[place], &header, sizeof header);
  std::ranges::copy(text, kept);
  enter(static_cast<uint32_t>(place));
  return {kept, text.size()};
}

// The newest takes the first slot, since what ran only as a program started is the least wanted.
Fragments::Header Fragments::enter(uint32_t place) {
  const auto header = load<Header>(&entries_[place]);
  for (size_t slot = hash(header.space, header.words) >> shift_; place != 0; ++slot)
    std::swap(place, slots_[slot & (slots_.size() - 1)]);
  return header;
}

}  // namespace unspool
