#include "unspool/element.h"

namespace unspool {
namespace {

struct Words {
  std::string_view name;
  std::string_view cause;
  std::string_view remedy;
};

constexpr Words words(FaultCause cause) {
  constexpr std::string_view kWrongImage =
      "supply the exact code that ran, at the address it ran from";
  switch (cause) {
    case FaultCause::kNoSync:
      return {"no_sync", "no synchronisation point comes before these bytes",
              "this is usual at the start of a wrapped buffer; otherwise check the protocol and "
              "the framing, or record with a shorter synchronisation period"};
    case FaultCause::kBadPacket:
      return {"bad_packet", "not a valid packet here",
              "check the protocol and its settings, and that the buffer was copied whole"};
    case FaultCause::kCutPacket:
      return {"cut_packet", "the data ends inside a packet",
              "flush the trace before reading the buffer, and copy all of it"};
    case FaultCause::kOverflow:
      return {"overflow", "the trace unit overflowed and dropped trace",
              "trace a narrower range, emit fewer samples or timing packets, or use a faster port"};
    case FaultCause::kLostData:
      return {"lost_data", "the recorder dropped trace",
              "record with a larger buffer, or trace a narrower range"};
    case FaultCause::kUnsupported:
      return {"unsupported", "this part of the trace cannot be followed",
              "record with that feature switched off"};
    case FaultCause::kUnknownAddress:
      return {"unknown_address", "execution went on from an address that the trace does not give",
              "supply all the code that ran, and check that it and the trace unit's settings are "
              "those of the recording"};
    case FaultCause::kReturnStackEmpty:
      return {"return_stack_empty", "a return was traced with no call before it",
              "supply all the code that ran, or record with return compression switched off"};
    case FaultCause::kNoCode:
      return {"no_code", "no code at this address",
              "supply the image that was loaded there, with --elf or --raw"};
    case FaultCause::kUndefinedInstruction:
      return {"undefined_instruction",
              "the image does not match the trace: it has no valid instruction here", kWrongImage};
    case FaultCause::kImpossibleOutcome:
      return {"impossible_outcome",
              "the image does not match the trace: this branch cannot do what was traced",
              kWrongImage};
    case FaultCause::kUntracedBranch:
      return {"untraced_branch",
              "the image does not match the trace: no outcome was traced for this branch",
              kWrongImage};
    case FaultCause::kEndlessWalk:
      return {"endless_walk",
              "the image does not match the trace: the code from here never needs another packet",
              kWrongImage};
  }
  return {};
}

}  // namespace

std::string_view name(FaultCause cause) { return words(cause).name; }

std::string_view explain(const Fault& fault) {
  return fault.detail != nullptr ? fault.detail : words(fault.cause).cause;
}

std::string_view remedy(FaultCause cause) { return words(cause).remedy; }

}  // namespace unspool
