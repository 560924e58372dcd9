// The one stream that every protocol is decoded to. Elements are 32-byte plain values; the
// `const char*` in them point to string literals, and larger payloads sit beside them in the Batch.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace [[gnu::visibility("default")]] unspool {

enum class Isa : uint8_t {
  kA64,
  kA32,
  kT32,
  kX86_16,
  kX86_32,
  kX86_64,
  // Named, but not walked.
  kThumbEE,
  kJazelle,
  kCustom,
  kUnknown,
};

constexpr bool is_walked(Isa isa) { return isa < Isa::kThumbEE; }

enum class InstructionKind : uint8_t {
  kOther,
  kJump,
  kCall,
  kIndirectJump,
  kIndirectCall,
  kReturn,
  kExceptionReturn,  // ERET and its kin; on x86 every far return: RETF, IRET, SYSRET, VM entry
  kFarJump,
  kFarCall,  // x86 only: far CALL, INT, SYSCALL. An Arm SVC is kOther, followed by an Exception
  kInstructionBarrier,
  kDataBarrier,
  kWait,
  kTransactionStart,
};

constexpr bool is_branch(InstructionKind kind) {
  return kind >= InstructionKind::kJump && kind <= InstructionKind::kFarCall;
}
constexpr bool is_indirect(InstructionKind kind) {
  return kind >= InstructionKind::kIndirectJump && kind <= InstructionKind::kFarCall;
}
constexpr bool is_call(InstructionKind kind) {
  return kind == InstructionKind::kCall || kind == InstructionKind::kIndirectCall;
}

// Names the code that was in memory: pass it to Code with an address.
using SpaceId = uint32_t;

// Instructions that ran one after the other. Only the last can be a taken branch.
struct Range {
  uint64_t start;
  uint64_t end;  // exclusive
  uint32_t count;
  Isa isa;
  InstructionKind last;
  uint8_t last_size;  // bytes
  bool conditional : 1;
  bool taken : 1;    // the last instruction passed its condition, or had none
  bool no_path : 1;  // `count` instructions led from `start` to `end`, by an unknown way
  bool sample : 1;   // one sampled instruction, not part of a continuous flow

  [[nodiscard]] uint64_t last_address() const { return end - last_size; }
  [[nodiscard]] bool branched() const { return taken && is_branch(last); }
  bool operator==(const Range&) const = default;
};

enum class Security : uint8_t { kUnknown, kSecure, kNonSecure, kRoot, kRealm };

// Holds for a source's later elements, until its next Context.
struct Context {
  uint64_t context_id;  // Arm CONTEXTIDR; x86 CR3
  uint32_t vmid;        // Arm VMID; x86 VMCS page number
  uint32_t thread;      // for Capture::thread; 0 if unknown
  SpaceId space;
  uint8_t exception_level;
  Security security;
  uint8_t width;  // 16, 32 or 64 bits; 0 if unknown
  bool has_exception_level : 1;
  bool has_context_id : 1;
  bool has_vmid : 1;
  bool thumb : 1;  // Arm: the latest traced address, when this was traced, was of T32 code

  bool operator==(const Context&) const = default;
};

struct Exception {
  uint64_t return_address;  // the preferred one: the first instruction that did not complete
  const char* name;         // null if the number has none
  uint32_t number;
  bool has_number : 1;
  bool has_return_address : 1;
  bool tail_chained : 1;
  bool data_marker : 1;       // marks a place for the data trace
  bool at_branch_target : 1;  // taken before anything ran at the last branch's target
};

struct ExceptionReturn {
  uint32_t number;  // of the exception that was left
  bool has_number;
};

enum class TimeKind : uint8_t {
  kTimestamp,  // `value` is the time on the source's clock
  kCycles,     // `cycles` have passed since the last count
  kFrequency,  // `value` is the new frequency in hertz, or 0 if the trace does not say
  kMarker,     // the place that the next timestamp refers to
};

struct Time {
  uint64_t value;
  uint64_t cycles;
  TimeKind kind;
  bool has_cycles : 1;  // clear in a kCycles whose count overflowed or is unknown
  bool frequency_changed : 1;
  bool estimated : 1;  // worked out from other clocks, not stated by the trace
  bool attached : 1;   // came in one packet with the element before it
};

enum class BoundaryKind : uint8_t { kOn, kOff, kEnd };
enum class BoundaryReason : uint8_t { kFilter, kOverflow, kDebug, kReset, kDiscard, kEndOfData };

// Tracing started or stopped: what comes after does not continue what came before.
struct Boundary {
  BoundaryKind kind;
  BoundaryReason reason;
  bool has_address;
  uint64_t address;  // where execution was, or went
};

enum class TransactionKind : uint8_t { kAlreadyOpen, kStart, kCommit, kAbort };

struct Transaction {
  TransactionKind kind;
};

enum class Direction : uint8_t { kUnknown, kRead, kWrite };

// A memory access. If `has_instruction`, instruction number `instruction` (from 0) of the
// source's latest Range made it.
struct Data {
  uint64_t address;
  uint64_t value;
  uint32_t instruction;
  uint8_t size;  // bytes; 0 if unknown
  Direction direction;
  bool has_address : 1;
  bool has_value : 1;
  bool has_instruction : 1;
  bool failed : 1;  // a store-exclusive that did not store
};

// A part of one of a Batch's side arrays.
struct Slice {
  uint32_t first;
  uint32_t size;
};

// Written to the trace by software: STM, ITM, TRCIT, PTWRITE, notes.
struct Message {
  uint64_t payload;
  Slice text;  // Batch::text, for a message that is text and not a number
  uint32_t channel;
  uint16_t master;
  uint8_t bits;  // of payload; 0 if there is none
  bool has_master : 1;
  bool marked : 1;
};

enum class FieldFormat : uint8_t {
  kDecimal,
  kHex,
  kFlag,
  kLabel,     // `label` names the value
  kOutcomes,  // from bit 0, oldest first, 1 for taken, below one more set bit that ends them
};

// One named value of an Event or a Packet.
struct Field {
  const char* name;
  uint64_t value;
  FieldFormat format;
  const char* label = nullptr;
};

struct Event {
  const char* name;
  Slice fields;  // Batch::fields
  Slice text;    // Batch::text: a name or words that came from the trace
};

// An opaque payload from a caller's own protocol.
struct Custom {
  uint32_t type;
  Slice payload;  // Batch::bytes
};

enum class FaultCause : uint8_t {
  kNoSync,          // bytes that no synchronisation point precedes
  kBadPacket,       // not a packet, or not one that can come here
  kCutPacket,       // the data ends inside a packet
  kOverflow,        // the trace unit dropped trace
  kLostData,        // the recorder dropped trace
  kUnsupported,     // a valid packet or instruction set that cannot be followed
  kUnknownAddress,  // execution went on from a place that the trace does not give
  kReturnStackEmpty,
  kNoCode,
  // The code contradicts the trace, so the image is the wrong one.
  kUndefinedInstruction,
  kImpossibleOutcome,
  kUntracedBranch,
  kEndlessWalk,
};

constexpr bool is_mismatch(FaultCause cause) { return cause >= FaultCause::kUndefinedInstruction; }

// What could not be decoded. Decoding resumes at the first certain point.
struct Fault {
  FaultCause cause;
  bool has_address = false;
  SpaceId space = 0;
  uint64_t address = 0;
  const char* detail = nullptr;  // more exact words than the cause's, or null

  bool operator==(const Fault&) const = default;
};

// One of the protocol's own packets: only in a read with ReadOptions::packets.
struct Packet {
  const char* name;
  Slice fields;  // Batch::fields
  Slice bytes;   // Batch::bytes
};

enum class ElementKind : uint8_t {
  kRange,
  kContext,
  kException,
  kExceptionReturn,
  kTime,
  kBoundary,
  kTransaction,
  kData,
  kMessage,
  kEvent,
  kCustom,
  kFault,
  kPacket,
};

class Element {
 public:
  Element() = default;
  Element(uint64_t at, const Range& v) : Element(at, ElementKind::kRange) { range_ = v; }
  Element(uint64_t at, const Context& v) : Element(at, ElementKind::kContext) { context_ = v; }
  Element(uint64_t at, const Exception& v) : Element(at, ElementKind::kException) {
    exception_ = v;
  }
  Element(uint64_t at, const ExceptionReturn& v) : Element(at, ElementKind::kExceptionReturn) {
    exception_return_ = v;
  }
  Element(uint64_t at, const Time& v) : Element(at, ElementKind::kTime) { time_ = v; }
  Element(uint64_t at, const Boundary& v) : Element(at, ElementKind::kBoundary) { boundary_ = v; }
  Element(uint64_t at, const Transaction& v) : Element(at, ElementKind::kTransaction) {
    transaction_ = v;
  }
  Element(uint64_t at, const Data& v) : Element(at, ElementKind::kData) { data_ = v; }
  Element(uint64_t at, const Message& v) : Element(at, ElementKind::kMessage) { message_ = v; }
  Element(uint64_t at, const Event& v) : Element(at, ElementKind::kEvent) { event_ = v; }
  Element(uint64_t at, const Custom& v) : Element(at, ElementKind::kCustom) { custom_ = v; }
  Element(uint64_t at, const Fault& v) : Element(at, ElementKind::kFault) { fault_ = v; }
  Element(uint64_t at, const Packet& v) : Element(at, ElementKind::kPacket) { packet_ = v; }

  [[nodiscard]] ElementKind kind() const { return static_cast<ElementKind>(head_ >> kKindShift); }
  // Of the packet that gave this element, in the source's buffer.
  [[nodiscard]] uint64_t offset() const { return head_ & ((uint64_t{1} << kKindShift) - 1); }

  // Only the accessor that matches kind() may be used.
  [[nodiscard]] const Range& range() const { return range_; }
  [[nodiscard]] const Context& context() const { return context_; }
  [[nodiscard]] const Exception& exception() const { return exception_; }
  [[nodiscard]] const ExceptionReturn& exception_return() const { return exception_return_; }
  [[nodiscard]] const Time& time() const { return time_; }
  [[nodiscard]] const Boundary& boundary() const { return boundary_; }
  [[nodiscard]] const Transaction& transaction() const { return transaction_; }
  [[nodiscard]] const Data& data() const { return data_; }
  [[nodiscard]] const Message& message() const { return message_; }
  [[nodiscard]] const Event& event() const { return event_; }
  [[nodiscard]] const Custom& custom() const { return custom_; }
  [[nodiscard]] const Fault& fault() const { return fault_; }
  [[nodiscard]] const Packet& packet() const { return packet_; }
  // For a decoder that fills an element in where it lies.
  [[nodiscard]] Range& range() { return range_; }
  [[nodiscard]] Time& time() { return time_; }
  [[nodiscard]] Message& message() { return message_; }

 private:
  static constexpr int kKindShift = 56;

  Element(uint64_t at, ElementKind kind) : head_(at | static_cast<uint64_t>(kind) << kKindShift) {}

  uint64_t head_;
  union {
    Range range_{};
    Context context_;
    Exception exception_;
    ExceptionReturn exception_return_;
    Time time_;
    Boundary boundary_;
    Transaction transaction_;
    Data data_;
    Message message_;
    Event event_;
    Custom custom_;
    Fault fault_;
    Packet packet_;
  };
};
static_assert(sizeof(Element) == 32, "two elements to a cache line");

// Consecutive elements of one source. It is a view, valid until the Reader is next used.
struct Batch {
  uint32_t source = 0;  // an index into Capture::sources
  std::span<const Element> elements;
  std::span<const Field> side_fields;
  std::span<const uint8_t> side_bytes;

  [[nodiscard]] std::span<const Field> fields(Slice slice) const {
    return side_fields.subspan(slice.first, slice.size);
  }
  [[nodiscard]] std::span<const uint8_t> bytes(Slice slice) const {
    return side_bytes.subspan(slice.first, slice.size);
  }
  // As the trace gave it: any bytes at all.
  [[nodiscard]] std::string_view text(Slice slice) const {
    return {reinterpret_cast<const char*>(bytes(slice).data()), slice.size};
  }
};

// Short lower-case names, as the JSON formats spell them.
std::string_view name(Isa isa);
std::string_view name(InstructionKind kind);
std::string_view name(Security security);
std::string_view name(TimeKind kind);
std::string_view name(BoundaryKind kind);
std::string_view name(BoundaryReason reason);
std::string_view name(TransactionKind kind);
std::string_view name(Direction direction);
std::string_view name(FaultCause cause);
std::string_view name(ElementKind kind);

// What went wrong, and what to do about it, in words.
std::string_view explain(const Fault& fault);
std::string_view remedy(FaultCause cause);

}  // namespace unspool
