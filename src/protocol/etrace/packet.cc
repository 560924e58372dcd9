#include "protocol/etrace/packet.h"

#include "base/plain_text.h"

namespace unspool::etrace {
namespace {

uint32_t least_payload(Type type) {
  switch (type) {
    case Type::kExec:
    case Type::kNote:
      return 8;
    case Type::kInfo:
    case Type::kArch:
      return 12;
    case Type::kTb:
      return kTbPrefix;
    case Type::kMem:
      return 37;  // padding follows
    case Type::kOldEvent:
      return 22;
    case Type::kEvent:
      return 36;
    default:
      return 0;
  }
}

}  // namespace

const char* flaw(const Header& header, const Layout& layout) {
  if (header.length < least_payload(header.type))
    return "this packet's length is too small for its type";
  if (header.type != Type::kExec)
    return header.length > kMaxPayload ? "this packet's length is over the limit of 2 MiB"
                                       : nullptr;
  if (layout.bits != 0 && (header.length - kExecPrefix) % layout.entry_size() != 0)
    return "this EXEC packet's length is not that of a whole number of entries";
  return nullptr;
}

const char* View::flaw() const {
  switch (header.type) {
    case Type::kTb:
      if (uint64_t{at<uint32_t>(24)} + at<uint32_t>(28) <= payload.size() - kTbPrefix) break;
      return "the lengths of the code in this TB packet exceed the packet's own";
    case Type::kMem:
      if (payload[36] >= 1 && payload[36] <= 16) break;
      return "this MEM packet's size is not 1 to 16 bytes";
    case Type::kArch:
      if (payload[4] == 32 || payload[4] == 64) break;
      return "this ARCH packet's guest has neither 32 nor 64 bits";
    case Type::kOldEvent:
    case Type::kEvent:
      if (const EventFields e = event(); size_t{e.device_size} + e.name_size <= e.names.size())
        break;
      return "the lengths of the names in this event packet exceed the packet's own";
    default:
      break;
  }
  return nullptr;
}

View::EventFields View::event() const {
  if (header.type == Type::kOldEvent) {
    return {.time = at<uint64_t>(0),
            .unit = at<uint16_t>(16),
            .value = at<uint64_t>(8),
            .device_size = at<uint16_t>(18),
            .name_size = at<uint16_t>(20),
            .names = payload.subspan(22)};
  }
  return {.time = at<uint64_t>(8),
          .unit = at<uint16_t>(4),
          .value = at<uint64_t>(16),
          .has_previous = bit(at<uint32_t>(0), 0),
          .previous = at<uint64_t>(24),
          .device_size = at<uint16_t>(32),
          .name_size = at<uint16_t>(34),
          .names = payload.subspan(36)};
}

std::string_view View::EventFields::device() const {
  return before_nul(as_text(names.first(device_size)));
}

std::string_view View::EventFields::name() const {
  return before_nul(as_text(names.subspan(device_size, name_size)));
}

}  // namespace unspool::etrace
