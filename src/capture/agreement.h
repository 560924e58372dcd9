// How far a trace bears an image out.
#pragma once

#include <absl/container/flat_hash_set.h>

#include <array>
#include <cstdint>

#include "unspool/element.h"

namespace unspool {

struct Agreement {
  // A wrong image lasts some tens of ranges. The right one, in a damaged trace, lasts thousands.
  static constexpr uint64_t kLeastRangesPerMismatch = 200;
  static constexpr uint64_t kLeastMismatches = 4;
  // A wrong image fails everywhere: at one place for every three to eight that it passes. One that
  // was patched as it ran fails at the same few, however often.
  static constexpr uint64_t kLeastPlacesPerPatch = 24;
  // Damage makes up a few packets, and each of them may be a mismatch.
  static constexpr uint64_t kMostMismatchesPerDamage = 16;

  [[nodiscard]] bool mostly_agrees() const {
    const bool patched =
        mismatches >= kLeastMismatches && passed.size() >= kLeastPlacesPerPatch * failed.size();
    return !foreign && (ranges >= kLeastRangesPerMismatch * mismatches || patched);
  }
  [[nodiscard]] bool condemns() const {
    const bool damaged_once = borne_out && bursts == 1 && mismatches <= kMostMismatchesPerDamage;
    return foreign || (mismatches >= kLeastMismatches && !mostly_agrees() && !damaged_once);
  }
  // `built_for` is kUnknown for an image that does not say.
  void compare(Isa built_for, Isa traced) {
    foreign |= is_walked(built_for) && is_walked(traced) &&
               (built_for <= Isa::kT32) != (traced <= Isa::kT32);
  }

  uint64_t ranges = 0;
  uint64_t mismatches = 0;
  absl::flat_hash_set<uint64_t> passed;  // places at which ranges start
  absl::flat_hash_set<uint64_t> failed;  // and those of mismatches
  uint64_t bursts = 0;                   // of mismatches with no clean stretch between them
  uint64_t latest_burst = 0;             // as the Witness numbers them
  bool borne_out = false;                // a clean stretch followed one of its ranges
  bool foreign = false;                  // it is Arm code and the trace x86, or the reverse
};

// Counts ranges and mismatches in the order of the trace. Each is of an image, or of none.
class Witness {
 public:
  // What follows is from another part of the trace.
  void skip() {
    clean_ = 0;
    ++burst_;
  }

  void range(Agreement* image) {
    Agreement*& oldest = recent_[clean_ % kCleanStretch];
    if (clean_ >= kCleanStretch && oldest != nullptr) oldest->borne_out = true;
    oldest = image;
    if (++clean_ == kCleanStretch) ++burst_;
    if (image != nullptr) ++image->ranges;
  }

  void mismatch(Agreement* image) {
    clean_ = 0;
    if (image == nullptr) return;
    ++image->mismatches;
    image->bursts += image->latest_burst != burst_ ? 1 : 0;
    image->latest_burst = burst_;
  }

 private:
  static constexpr uint64_t kCleanStretch = 32;  // ranges

  std::array<Agreement*, kCleanStretch> recent_{};
  uint64_t clean_ = 0;  // ranges since the latest mismatch
  uint64_t burst_ = 1;
};

}  // namespace unspool
