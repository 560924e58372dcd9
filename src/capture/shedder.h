#pragma once

#include <sys/mman.h>

#include <atomic>
#include <cstdint>

#include "capture/container.h"

namespace unspool {

// Keeps a walk through a large file from leaving all of it in the process's resident memory: even
// a header that is looked at brings in the pages around it. They stay in the page cache.
class Shedder {
 public:
  explicit Shedder(const Input& input) : file_(input.is_mapped ? input.contents : Buffer()) {}

  // The walk has gone so much further. Several threads may say so.
  void passed(uint64_t bytes) const {
    constexpr uint64_t kPeriod = 32 << 20;
    const uint64_t before = passed_.fetch_add(bytes, std::memory_order_relaxed);
    if (file_.size() != 0 && before / kPeriod != (before + bytes) / kPeriod)
      madvise(const_cast<uint8_t*>(file_.bytes().data()), file_.size(), MADV_DONTNEED);
  }

  // For a walk in order: it has come to these bytes, which may lie elsewhere than in the file.
  void reached(Bytes bytes) const {
    const uint64_t offset = reinterpret_cast<uintptr_t>(bytes.data()) -
                            reinterpret_cast<uintptr_t>(file_.bytes().data());
    if (offset < file_.size() && offset > passed_) passed(offset - passed_);
  }

 private:
  Buffer file_;
  mutable std::atomic<uint64_t> passed_ = 0;
};

}  // namespace unspool
