#include <algorithm>

#include "base/bytes.h"
#include "protocol/etm4/config.h"
#include "protocol/etm4/defaults.h"
#include "protocol/etm4/etm4.h"
#include "protocol/guesswork.h"

namespace unspool {
namespace {

namespace etm4_guess {

enum Index : uint8_t { kVmid, kCommits, kDepth, kReturnStack, kWaits, kOwn };

// A trace unit is at least as deep as any count of uncommitted elements that it gives.
std::vector<unsigned> depths(const Batch& batch) {
  constexpr unsigned kNear = 12;
  uint64_t least = 0;
  for (const ListedPacket& packet : listed_packets(batch)) {
    for (const char* name : {"uncommitted", "commit", "cancel", "mispredict"}) {
      if (const Field* count = packet.field(name);
          count != nullptr && count->value <= etm4::Config::kMaxSpeculation)
        least = std::max(least, count->value);
    }
  }
  std::vector<unsigned> result = {0};
  for (auto depth = static_cast<unsigned>(least);
       depth != 0 && depth <= etm4::Config::kMaxSpeculation;
       depth += depth < least + kNear ? 1 : depth / 2) {
    result.push_back(depth);
  }
  return result;
}

Signs signs(const Batch& batch) {
  const std::vector<ListedPacket> packets = listed_packets(batch);
  Signs result{likeness_by_sync(packets, "I_ASYNC", "I_TRACE_INFO")};
  // A Trace Info packet says which of the optional kinds will follow.
  uint64_t info = 0;
  for (const ListedPacket& packet : packets) {
    const std::string_view name = packet.name();
    if (name.starts_with("I_A")) continue;  // atoms and addresses, which most are
    if (const Field* announced = packet.field("info")) info = announced->value;
    const Field* type = name == "I_EXCEPT" ? packet.field("type") : nullptr;
    const bool odd = (name.starts_with("I_CCNT") && !bit(info, 0)) ||
                     (name.starts_with("I_COND") && !etm4::announces_conditional_trace(info)) ||
                     (name.ends_with("DS_MKR") && !etm4::announces_load_store_p0(info)) ||
                     (type != nullptr && type->label == nullptr);
    result.oddities += odd ? 1 : 0;
  }
  return result;
}

SettingValues common(std::span<const unsigned> answers, uint64_t idr0, uint64_t idr2) {
  SettingValues values;
  if (answers[kCommits] != 0) idr0 &= ~(uint64_t{1} << 29);
  if (idr0 != etm4::kDefaultIdr0) values["TRCIDR0"] = register_value(idr0);
  if (answers[kVmid] != 0 || answers[kWaits] != 0) {
    // VMIDSIZE is 1, 2 or 4, and the first answer is the usual one.
    const uint64_t usual = bits(idr2, 14, 10);
    const uint64_t sizes[] = {usual, usual == 4 ? 1U : 4U, 2};
    idr2 = (idr2 & ~(uint64_t{0x1f} << 10)) | sizes[answers[kVmid]] << 10;
    values["TRCIDR2"] = register_value(idr2 ^ uint64_t{answers[kWaits]} << 31);
  }
  if (answers[kDepth] != 0) values["TRCIDR8"] = std::to_string(answers[kDepth]);
  if (answers[kReturnStack] != 0) values["TRCCONFIGR"] = "0x1001";
  return values;
}

SettingValues for_etm4(std::span<const unsigned> answers) {
  SettingValues values = common(answers, etm4::kDefaultIdr0, etm4::kDefaultIdr2);
  if (answers[kOwn] != 0) values["PROFILE"] = "M";
  return values;
}

SettingValues for_ete(std::span<const unsigned> answers) {
  return common(answers, etm4::kDefaultIdr0 | uint64_t{answers[kOwn]} << 30, etm4::kDefaultIdr2Ete);
}

std::vector<Question> questions(const Question& own) {
  return {{"the size of VMIDs", 3, true, 3},
          {"whether cycle counts commit", 2, true, 2},
          {.subject = "the speculation depth", .suggest = depths},
          {"the return stack"},
          {"whether WFI and WFE are traced"},
          own};
}

}  // namespace etm4_guess
}  // namespace

Guesswork etm4_guesswork() {
  return {.signs = etm4_guess::signs,
          .questions = etm4_guess::questions({"the core's profile", 2, true}),
          .settings = etm4_guess::for_etm4};
}

Guesswork ete_guesswork() {
  return {.signs = etm4_guess::signs,
          .questions = etm4_guess::questions({"whether Transaction Start is a P0 element"}),
          .settings = etm4_guess::for_ete};
}

}  // namespace unspool
