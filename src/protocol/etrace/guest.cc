#include "protocol/etrace/guest.h"

#include <algorithm>

namespace unspool::etrace {

std::optional<Encoding> Guest::encoding(const CodeMap& code, SpaceId in, uint64_t address) const {
  if (chosen) return chosen;
  if (const auto found = marks.find(address); found != marks.end()) {
    const auto later = std::ranges::upper_bound(found->second, in, {}, &Mark::space);
    if (later != found->second.begin()) return later[-1].encoding;
  }
  const Isa isa = code.isa(in, address);
  return is_walked(isa) ? encoding_of(isa) : usual;
}

SpaceId Guest::space(uint64_t offset) const {
  const auto next = std::ranges::upper_bound(changes, offset, {}, &Change::offset);
  return next == changes.begin() ? 0 : next[-1].space;
}

void Guest::add_mark(uint64_t address, const Mark& mark) {
  std::vector<Mark>& all = marks[address];
  all.insert(std::ranges::upper_bound(all, mark.space, {}, &Mark::space), mark);
}

void Guest::add_handler(uint64_t address, const Handler& handler) {
  const auto [entry, is_new] = handlers.try_emplace(address, handler);
  if (is_new || entry->second.number == handler.number) return;
  using Faults = Handler::Faults;
  const Faults faults =
      entry->second.faults == handler.faults ? handler.faults : Faults::kSometimes;
  entry->second = faults == Faults::kAlways ? kSomeFault : Handler{.faults = faults};
}

}  // namespace unspool::etrace
