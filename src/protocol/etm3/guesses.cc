// For ETMv3 and PTM.
#include <algorithm>

#include "protocol/etm3/etm3.h"
#include "protocol/etm3/units.h"
#include "protocol/guesswork.h"
#include "protocol/ptm/ptm.h"

namespace unspool {
namespace {

namespace etm3_guess {

enum Index : uint8_t { kUnit, kCycles, kContextIds, kOwn, kTimestampsOrBarriers };

// ETMv4's A-sync ends in ours, and its Trace Info then reads as a branch.
bool is_etm4_sync(const ListedPacket& sync, const ListedPacket& next) {
  constexpr size_t kEtm4SyncSize = 12;
  return sync.bytes().size() >= kEtm4SyncSize && next.bytes().size() == 1 && next.bytes()[0] == 1;
}

Signs signs(const Batch& batch, std::string_view a_sync, std::string_view i_sync) {
  // The two kinds of sync have counters of their own.
  constexpr size_t kFurthestISync = 2048;
  const std::vector<ListedPacket> packets = listed_packets(batch);
  Signs result{likeness_by_sync(packets, a_sync, i_sync, kFurthestISync)};
  size_t syncs = 0;
  size_t foreign = 0;
  for (size_t i = 0; i < packets.size(); ++i) {
    const ListedPacket& packet = packets[i];
    if (packet.name() == a_sync && i + 1 < packets.size()) {
      ++syncs;
      foreign += is_etm4_sync(packet, packets[i + 1]) ? 1 : 0;
    }
    if (packet.bytes().size() == 1) continue;
    const Field* isa = packet.field("isa");
    const Field* exception = packet.field("exception");
    const bool odd = (isa != nullptr && !is_walked(static_cast<Isa>(isa->value))) ||
                     (exception != nullptr && exception->label == nullptr);
    result.oddities += odd ? 1 : 0;
  }
  if (2 * foreign > syncs) result.likeness = Likeness::kNone;
  // Six bytes of sync and one of header are soon found in a table of numbers.
  if (result.likeness == Likeness::kStrong &&
      likeness_by_sync(packets, a_sync, i_sync) == Likeness::kNone)
    result.likeness = Likeness::kWeak;
  return result;
}

SettingValues with_etmcr(std::span<const unsigned> answers, uint64_t own, SettingValues values) {
  // Linux asks for four bytes of context ID, so that size comes first.
  constexpr uint64_t kContextIdSizes[] = {0, 3, 1, 2};
  const uint64_t cr = own | answers[kCycles] << 12 | kContextIdSizes[answers[kContextIds]] << 14;
  if (cr != 0) values["ETMCR"] = register_value(cr);
  return values;
}

SettingValues for_etm3(std::span<const unsigned> answers) {
  constexpr uint64_t kAlternativeBranches = 1 << 20;
  const SettingValues units[] = {
      {},
      {{"PROFILE", "A"}},  // with the original branch encoding
      {{"PROFILE", "A"}, {"ETMIDR", register_value(etm3::kCortexA7.idr | kAlternativeBranches)}},
      {{"PROFILE", "M"}, {"ETMIDR", register_value(etm3::kCortexA7.idr)}},  // the original one
  };
  constexpr uint64_t kDataModes[] = {0, 0xc, 0x8, 0x4};
  SettingValues values = with_etmcr(answers, kDataModes[answers[kOwn]], units[answers[kUnit]]);
  // The size that is not the profile's usual one: a Cortex-M4's 48 bits, or a Cortex-A7's 64.
  const bool application = answers[kUnit] == 1 || answers[kUnit] == 2;
  if (answers[kTimestampsOrBarriers] != 0)
    values["ETMCCER"] = register_value((application ? etm3::kCortexM4 : etm3::kCortexA7).ccer);
  return values;
}

SettingValues for_ptm(std::span<const unsigned> answers) {
  SettingValues values = with_etmcr(answers, uint64_t{answers[kOwn]} << 29, {});
  const bool cortex_a9 = answers[kUnit] != 0;
  const uint64_t barriers = uint64_t{answers[kTimestampsOrBarriers]} << 24;
  if (cortex_a9) values["ETMIDR"] = register_value(etm3::kCortexA9.idr);
  if (cortex_a9 || barriers != 0)
    values["ETMCCER"] =
        register_value((cortex_a9 ? etm3::kCortexA9 : etm3::kCortexA15).ccer | barriers);
  return values;
}

constexpr Question kCycleAccurate = {"cycle-accurate tracing", 2, true, 2};
constexpr Question kContextIdSize = {"the size of context IDs", 4, true, 2};

}  // namespace etm3_guess
}  // namespace

Guesswork etm3_guesswork() {
  return {.signs = [](const Batch& batch) { return etm3_guess::signs(batch, "A_SYNC", "I_SYNC"); },
          .questions = {{"the core's profile and branch encoding", 4, true, 2},
                        etm3_guess::kCycleAccurate,
                        etm3_guess::kContextIdSize,
                        {"data trace", 4, true},
                        {"the size of timestamps", 2, true}},
          .settings = etm3_guess::for_etm3};
}

Guesswork ptm_guesswork() {
  return {.signs = [](const Batch& batch) { return etm3_guess::signs(batch, "ASYNC", "ISYNC"); },
          .questions = {{"the size of timestamps", 2, true, 2},
                        etm3_guess::kCycleAccurate,
                        etm3_guess::kContextIdSize,
                        {"the return stack"},
                        {"whether DMB and DSB are waypoints"}},
          .settings = etm3_guess::for_ptm};
}

}  // namespace unspool
