#include "protocol/etm4/exceptions.h"

#include <array>

#include "protocol/coresight/interrupt_names.h"

namespace unspool::etm4 {
namespace {

constexpr std::array kExceptionNames =
    std::to_array<const char*>({"PE reset", "Debug halt", "Call", "Trap", "System error", nullptr,
                                "Instruction debug", "Data debug", nullptr, nullptr, "Alignment",
                                "Instruction fault", "Data fault", nullptr, "IRQ", "FIQ"});

constexpr std::array kNamesM = std::to_array<const char*>(
    {nullptr, "PE reset", "NMI", "HardFault", "MemManage", "BusFault", "UsageFault", "SecureFault",
     nullptr, nullptr, nullptr, "SVC", "DebugMonitor", nullptr, "PendSV", "SysTick"});

using coresight::kInterruptNames;

const char* name_m(uint64_t type) {
  constexpr std::array kAfterInterrupts = {"Debug halt", "Lazy FP push", "Lockup"};
  if (type < 0x10) return kNamesM[type];
  if (type < 0x18) return kInterruptNames[type - 0x10].data();
  if (type < 0x18 + kAfterInterrupts.size()) return kAfterInterrupts[type - 0x18];
  const bool interrupt = type >= 0x208 && type < 0x200 + kInterruptNames.size();
  return interrupt ? kInterruptNames[type - 0x200].data() : nullptr;
}

}  // namespace

const char* exception_name(Profile profile, uint64_t type) {
  if (profile == Profile::kM) return name_m(type);
  return type < kExceptionNames.size() ? kExceptionNames[type] : nullptr;
}

}  // namespace unspool::etm4
