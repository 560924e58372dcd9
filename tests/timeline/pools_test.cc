#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <random>

#include "analysis/calls/fifo.h"
#include "analysis/timeline/call_pool.h"
#include "analysis/timeline/mark_pool.h"

namespace unspool::timeline {
namespace {

TEST(CallPool, KeepsTheLongestCallsAndTheirCallers) {
  for (unsigned seed = 0; seed < 30; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    // From a clock so coarse that most calls tie, to times that need many bits.
    const uint64_t longest_step = seed % 3 == 0 ? 1 : seed % 3 == 1 ? 50 : 1 << 30;
    const size_t capacity = 1 + random() % 200;
    CallPool pool(capacity);
    std::vector<int64_t> durations;  // by function, of which each call has its own
    std::vector<uint32_t> callers;
    std::vector<uint32_t> stacks[3];
    int64_t now = -1000;
    const auto leave = [&](uint32_t lane) {
      pool.leave(lane, now, false, 0);
      durations[stacks[lane].back()] += now;
      stacks[lane].pop_back();
    };
    for (int step = 0; step < 4000; ++step) {
      if (random() % 4 == 0) now += static_cast<int64_t>(1 + random() % longest_step);
      const uint32_t lane = random() % 3;
      if (!stacks[lane].empty() && random() % 100 < 52) {
        leave(lane);
        continue;
      }
      callers.push_back(stacks[lane].empty() ? UINT32_MAX : stacks[lane].back());
      stacks[lane].push_back(static_cast<uint32_t>(durations.size()));
      durations.push_back(-now);
      pool.enter(lane, stacks[lane].back(), now, false, 0);
    }
    for (uint32_t lane = 0; lane < 3; ++lane)
      while (!stacks[lane].empty()) leave(lane);
    EXPECT_EQ(pool.seen(), durations.size());
    EXPECT_LE(pool.size(), capacity + capacity / 2);

    const size_t count = 1 + random() % capacity;
    const CallPool::Choice choice = pool.longest(count);
    std::vector<int64_t> kept;
    for (const std::vector<Bar>& lane : choice.lanes) {
      std::vector<uint32_t> stack;
      for (const Bar& call : lane) {
        ASSERT_LE(call.depth, stack.size());
        stack.resize(call.depth);
        EXPECT_EQ(callers[call.subject], stack.empty() ? UINT32_MAX : stack.back());
        stack.push_back(call.subject);
        kept.push_back(call.end - call.start);
      }
    }
    std::ranges::sort(kept, std::greater());
    std::ranges::sort(durations, std::greater());
    EXPECT_EQ(choice.longest_folded, durations[count]);
    durations.resize(count);
    EXPECT_EQ(kept, durations);
  }
}

TEST(MarkPool, AFloodIsThinnedEvenlyAndHidesNothingElse) {
  MarkPool pool(24 * 300);
  for (int64_t time = 0; time < 50'000; ++time) {
    pool.add(0, {.start = time, .end = time});
    pool.add(1, {.start = time, .end = time + time * 7919 % 50'000});
    if (time % 5000 == 0) pool.add(2, {.start = time, .end = time});
  }
  EXPECT_LE(pool.size(), 376);
  const std::vector<std::vector<const Mark*>> chosen = pool.choose(210);
  ASSERT_EQ(chosen[0].size(), 100);
  ASSERT_EQ(chosen[1].size(), 100);
  EXPECT_EQ(chosen[2].size(), 10);
  for (size_t i = 1; i < 100; ++i) EXPECT_LT(chosen[0][i]->start - chosen[0][i - 1]->start, 1500);
  for (const Mark* span : chosen[1]) EXPECT_GE(span->end - span->start, 49'900);
}

TEST(Fifo, KeepsItsOrderAsItGrows) {
  Fifo<int> queue;
  int next = 0;
  for (int i = 0; i < 1000; ++i) {
    queue.push_back(i);
    if (i % 3 != 0) continue;
    EXPECT_EQ(queue.front(), next++);
    queue.pop_front();
  }
  EXPECT_EQ(queue.size(), 1000 - next);
}

}  // namespace
}  // namespace unspool::timeline
