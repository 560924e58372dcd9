#include "capture/perf/sinks.h"

#include <algorithm>
#include <utility>

namespace unspool::perf {
namespace {

// Trace that no record dates has the time UINT64_MAX, and more of it may follow.
uint64_t empty_at(uint64_t& emptied, uint64_t time) {
  const uint64_t before = std::min(emptied, time);
  if (time != UINT64_MAX) emptied = time;
  return before;
}

}  // namespace

Sinks::Sinks(const CoresightInfo& info, const Events& events, uint64_t start)
    : start_(start), latest_framed_(start) {
  for (const Start& each : events.starts) starts_[each.cpu].push_back(each.time);
  std::map<uint32_t, int32_t> first_of_sink;
  for (const auto& [cpu, unit] : info.units)
    if (unit.sink != 0) join(first_of_sink.try_emplace(unit.sink, cpu).first->second, cpu);
}

uint64_t Sinks::empty_framed(int32_t cpu, std::span<const int32_t> traced, uint64_t time) {
  for (const int32_t other : traced) join(cpu, other);
  const uint64_t certain = empty_at(emptied(by_leader_, leader(cpu)), time);
  const uint64_t if_all_share = empty_at(latest_framed_, time);
  // The last CPU to stop empties a sink. If no other's trace is there, this one used it alone.
  if (std::ranges::any_of(traced, [cpu](int32_t other) { return other != cpu; })) return certain;
  return std::max(certain, std::min(if_all_share, latest_start(cpu, time)));
}

uint64_t Sinks::empty_raw(int32_t cpu, uint64_t time) {
  return std::max(empty_at(emptied(by_raw_cpu_, cpu), time), latest_start(cpu, time));
}

uint64_t Sinks::empty_of_thread(int32_t tid, uint64_t time) {
  return empty_at(emptied(by_thread_, tid), time);
}

int32_t Sinks::leader(int32_t cpu) {
  int32_t last = cpu;
  while (shares_with_.contains(last)) last = shares_with_.at(last);
  while (cpu != last) cpu = std::exchange(shares_with_.at(cpu), last);
  return last;
}

void Sinks::join(int32_t a, int32_t b) {
  a = leader(a);
  b = leader(b);
  if (a == b) return;
  shares_with_[b] = a;
  emptied(by_leader_, a) = std::max(emptied(by_leader_, a), emptied(by_leader_, b));
}

uint64_t& Sinks::emptied(std::map<int32_t, uint64_t>& times, int32_t key) const {
  return times.try_emplace(key, start_).first->second;
}

uint64_t Sinks::latest_start(int32_t cpu, uint64_t time) const {
  const auto known = starts_.find(cpu);
  if (known == starts_.end() || time == UINT64_MAX) return 0;
  const auto later = std::ranges::upper_bound(known->second, time);
  return later == known->second.begin() ? 0 : later[-1];
}

}  // namespace unspool::perf
