#include "output/lister/lines.h"

#include <algorithm>

namespace unspool::lister {
namespace {

// "000;" to "999;".
constexpr auto kIndexEnds = [] {
  std::array<std::array<char, 4>, 1000> ends{};
  for (int i = 0; i < 1000; ++i) {
    ends[i] = {static_cast<char>('0' + i / 100), static_cast<char>('0' + i / 10 % 10),
               static_cast<char>('0' + i % 10), ';'};
  }
  return ends;
}();

}  // namespace

void Lines::range(uint64_t offset, uint32_t id, std::string_view text) {
  close();
  if (offset - thousand_ >= kIndexEnds.size()) {
    thousand_ = offset - offset % kIndexEnds.size();
    const char* end =
        put_decimal(std::copy_n(")\nIdx:", 6, lead_.data()), offset / kIndexEnds.size());
    lead_size_ = static_cast<size_t>(end - lead_.data());
  }
  sink_ << "Idx:" << Decimal{offset} << ";" << text;
  offset_ = UINT64_MAX;
  id_ = id;
  open_ = true;
  ending_ = {};
}

// Nearly all lines are written here. Whether a range starts a new packet cannot be predicted, so
// every line looks its last digits up. The place is kept in a register, and room is made for many
// lines at once.
size_t Lines::ranges(std::span<const Element> elements, Fragments::Known known, SpaceId space) {
  constexpr size_t kMostLines = 64;
  constexpr size_t kLongestText = 256;
  constexpr size_t kRoom = sizeof lead_ + sizeof kIndexEnds[0] + kLongestText;
  const uint64_t thousand = thousand_;
  const auto lead = lead_;
  const size_t lead_size = lead_size_;
  if (thousand == 0) return 0;

  size_t done = 0;
  while (done < elements.size()) {
    const size_t end = std::min(done + kMostLines, elements.size());
    char* at = sink_.reserve(kMostLines * kRoom);
    for (; done < end; ++done) {
      const Element& element = elements[done];
      const uint64_t low = element.offset() - thousand;
      if (element.kind() != ElementKind::kRange || low >= kIndexEnds.size()) break;
      const std::string_view text = known.find(space, element.range());
      if (text.empty() || text.size() > kLongestText) break;
      std::memcpy(at, lead.data(), sizeof lead);
      std::memcpy(at + lead_size, kIndexEnds[low].data(), sizeof kIndexEnds[0]);
      at = Fragments::put(at + lead_size + sizeof kIndexEnds[0], text);
    }
    sink_.commit(at);
    if (done != end) break;
  }
  return done;
}

}  // namespace unspool::lister
