// C reads the C++ elements where they lie. If one of these fails, a change has broken the programs
// that were compiled against unspool_element.h. Tests hold the flags, which offsetof cannot.
#include <cstddef>

#include "unspool/counts.h"
#include "unspool/element.h"
#include "unspool/unspool.h"

#define UNSPOOL_SAME_FIELD(c, cpp, field)                     \
  static_assert(offsetof(c, field) == offsetof(cpp, field) && \
                sizeof(c::field) == sizeof(cpp::field))

namespace unspool {
namespace {

template <typename Enum>
constexpr bool is(int c, Enum cpp) {
  return c == static_cast<int>(cpp);
}

// What has been released. A new value goes at the end of its list, where it moves none of these.
static_assert(UNSPOOL_ISA_UNKNOWN == 9 && UNSPOOL_LAST_TRANSACTION_START == 12 &&
              UNSPOOL_SECURITY_REALM == 4 && UNSPOOL_TIME_MARKER == 3 &&
              UNSPOOL_BOUNDARY_END == 2 && UNSPOOL_REASON_END_OF_DATA == 5 &&
              UNSPOOL_TRANSACTION_ABORT == 3 && UNSPOOL_DIRECTION_WRITE == 2 &&
              UNSPOOL_FORMAT_OUTCOMES == 4 && UNSPOOL_FAULT_ENDLESS_WALK == 12 &&
              UNSPOOL_PACKET == 12);
// Callers step through arrays of these, or make room for them.
static_assert(sizeof(void*) != 8 ||
              (sizeof(unspool_element) == 32 && sizeof(unspool_field) == 32 &&
               sizeof(unspool_range_count) == 40 && sizeof(unspool_batch) == 40 &&
               sizeof(unspool_losses) == 24 && sizeof(unspool_source_info) == 48 &&
               sizeof(unspool_thread_info) == 16 && sizeof(unspool_symbol_info) == 24));

static_assert(sizeof(unspool_slice) == sizeof(Slice));
UNSPOOL_SAME_FIELD(unspool_slice, Slice, first);
UNSPOOL_SAME_FIELD(unspool_slice, Slice, size);

static_assert(is(UNSPOOL_ISA_A64, Isa::kA64));
static_assert(is(UNSPOOL_ISA_A32, Isa::kA32));
static_assert(is(UNSPOOL_ISA_T32, Isa::kT32));
static_assert(is(UNSPOOL_ISA_X86_16, Isa::kX86_16));
static_assert(is(UNSPOOL_ISA_X86_32, Isa::kX86_32));
static_assert(is(UNSPOOL_ISA_X86_64, Isa::kX86_64));
static_assert(is(UNSPOOL_ISA_THUMBEE, Isa::kThumbEE));
static_assert(is(UNSPOOL_ISA_JAZELLE, Isa::kJazelle));
static_assert(is(UNSPOOL_ISA_CUSTOM, Isa::kCustom));
static_assert(is(UNSPOOL_ISA_UNKNOWN, Isa::kUnknown));
static_assert(is(UNSPOOL_LAST_OTHER, InstructionKind::kOther));
static_assert(is(UNSPOOL_LAST_JUMP, InstructionKind::kJump));
static_assert(is(UNSPOOL_LAST_CALL, InstructionKind::kCall));
static_assert(is(UNSPOOL_LAST_INDIRECT_JUMP, InstructionKind::kIndirectJump));
static_assert(is(UNSPOOL_LAST_INDIRECT_CALL, InstructionKind::kIndirectCall));
static_assert(is(UNSPOOL_LAST_RETURN, InstructionKind::kReturn));
static_assert(is(UNSPOOL_LAST_EXCEPTION_RETURN, InstructionKind::kExceptionReturn));
static_assert(is(UNSPOOL_LAST_FAR_JUMP, InstructionKind::kFarJump));
static_assert(is(UNSPOOL_LAST_FAR_CALL, InstructionKind::kFarCall));
static_assert(is(UNSPOOL_LAST_INSTRUCTION_BARRIER, InstructionKind::kInstructionBarrier));
static_assert(is(UNSPOOL_LAST_DATA_BARRIER, InstructionKind::kDataBarrier));
static_assert(is(UNSPOOL_LAST_WAIT, InstructionKind::kWait));
static_assert(is(UNSPOOL_LAST_TRANSACTION_START, InstructionKind::kTransactionStart));
static_assert(sizeof(unspool_range) == sizeof(Range));
UNSPOOL_SAME_FIELD(unspool_range, Range, start);
UNSPOOL_SAME_FIELD(unspool_range, Range, end);
UNSPOOL_SAME_FIELD(unspool_range, Range, count);
UNSPOOL_SAME_FIELD(unspool_range, Range, isa);
UNSPOOL_SAME_FIELD(unspool_range, Range, last);
UNSPOOL_SAME_FIELD(unspool_range, Range, last_size);

static_assert(is(UNSPOOL_SECURITY_UNKNOWN, Security::kUnknown));
static_assert(is(UNSPOOL_SECURITY_SECURE, Security::kSecure));
static_assert(is(UNSPOOL_SECURITY_NON_SECURE, Security::kNonSecure));
static_assert(is(UNSPOOL_SECURITY_ROOT, Security::kRoot));
static_assert(is(UNSPOOL_SECURITY_REALM, Security::kRealm));
static_assert(sizeof(unspool_context) == sizeof(Context));
UNSPOOL_SAME_FIELD(unspool_context, Context, context_id);
UNSPOOL_SAME_FIELD(unspool_context, Context, vmid);
UNSPOOL_SAME_FIELD(unspool_context, Context, thread);
UNSPOOL_SAME_FIELD(unspool_context, Context, space);
UNSPOOL_SAME_FIELD(unspool_context, Context, exception_level);
UNSPOOL_SAME_FIELD(unspool_context, Context, security);
UNSPOOL_SAME_FIELD(unspool_context, Context, width);

static_assert(sizeof(unspool_exception) == sizeof(Exception));
UNSPOOL_SAME_FIELD(unspool_exception, Exception, return_address);
UNSPOOL_SAME_FIELD(unspool_exception, Exception, name);
UNSPOOL_SAME_FIELD(unspool_exception, Exception, number);

static_assert(sizeof(unspool_exception_return) == sizeof(ExceptionReturn));
UNSPOOL_SAME_FIELD(unspool_exception_return, ExceptionReturn, number);
UNSPOOL_SAME_FIELD(unspool_exception_return, ExceptionReturn, has_number);

static_assert(is(UNSPOOL_TIME_TIMESTAMP, TimeKind::kTimestamp));
static_assert(is(UNSPOOL_TIME_CYCLES, TimeKind::kCycles));
static_assert(is(UNSPOOL_TIME_FREQUENCY, TimeKind::kFrequency));
static_assert(is(UNSPOOL_TIME_MARKER, TimeKind::kMarker));
static_assert(sizeof(unspool_time) == sizeof(Time));
UNSPOOL_SAME_FIELD(unspool_time, Time, value);
UNSPOOL_SAME_FIELD(unspool_time, Time, cycles);
UNSPOOL_SAME_FIELD(unspool_time, Time, kind);

static_assert(is(UNSPOOL_BOUNDARY_ON, BoundaryKind::kOn));
static_assert(is(UNSPOOL_BOUNDARY_OFF, BoundaryKind::kOff));
static_assert(is(UNSPOOL_BOUNDARY_END, BoundaryKind::kEnd));
static_assert(is(UNSPOOL_REASON_FILTER, BoundaryReason::kFilter));
static_assert(is(UNSPOOL_REASON_OVERFLOW, BoundaryReason::kOverflow));
static_assert(is(UNSPOOL_REASON_DEBUG, BoundaryReason::kDebug));
static_assert(is(UNSPOOL_REASON_RESET, BoundaryReason::kReset));
static_assert(is(UNSPOOL_REASON_DISCARD, BoundaryReason::kDiscard));
static_assert(is(UNSPOOL_REASON_END_OF_DATA, BoundaryReason::kEndOfData));
static_assert(sizeof(unspool_boundary) == sizeof(Boundary));
UNSPOOL_SAME_FIELD(unspool_boundary, Boundary, kind);
UNSPOOL_SAME_FIELD(unspool_boundary, Boundary, reason);
UNSPOOL_SAME_FIELD(unspool_boundary, Boundary, has_address);
UNSPOOL_SAME_FIELD(unspool_boundary, Boundary, address);

static_assert(is(UNSPOOL_TRANSACTION_ALREADY_OPEN, TransactionKind::kAlreadyOpen));
static_assert(is(UNSPOOL_TRANSACTION_START, TransactionKind::kStart));
static_assert(is(UNSPOOL_TRANSACTION_COMMIT, TransactionKind::kCommit));
static_assert(is(UNSPOOL_TRANSACTION_ABORT, TransactionKind::kAbort));
static_assert(sizeof(unspool_transaction) == sizeof(Transaction));
UNSPOOL_SAME_FIELD(unspool_transaction, Transaction, kind);

static_assert(is(UNSPOOL_DIRECTION_UNKNOWN, Direction::kUnknown));
static_assert(is(UNSPOOL_DIRECTION_READ, Direction::kRead));
static_assert(is(UNSPOOL_DIRECTION_WRITE, Direction::kWrite));
static_assert(sizeof(unspool_data) == sizeof(Data));
UNSPOOL_SAME_FIELD(unspool_data, Data, address);
UNSPOOL_SAME_FIELD(unspool_data, Data, value);
UNSPOOL_SAME_FIELD(unspool_data, Data, instruction);
UNSPOOL_SAME_FIELD(unspool_data, Data, size);
UNSPOOL_SAME_FIELD(unspool_data, Data, direction);

static_assert(sizeof(unspool_message) == sizeof(Message));
UNSPOOL_SAME_FIELD(unspool_message, Message, payload);
UNSPOOL_SAME_FIELD(unspool_message, Message, text);
UNSPOOL_SAME_FIELD(unspool_message, Message, channel);
UNSPOOL_SAME_FIELD(unspool_message, Message, master);
UNSPOOL_SAME_FIELD(unspool_message, Message, bits);

static_assert(is(UNSPOOL_FORMAT_DECIMAL, FieldFormat::kDecimal));
static_assert(is(UNSPOOL_FORMAT_HEX, FieldFormat::kHex));
static_assert(is(UNSPOOL_FORMAT_FLAG, FieldFormat::kFlag));
static_assert(is(UNSPOOL_FORMAT_LABEL, FieldFormat::kLabel));
static_assert(is(UNSPOOL_FORMAT_OUTCOMES, FieldFormat::kOutcomes));
static_assert(sizeof(unspool_field) == sizeof(Field));
UNSPOOL_SAME_FIELD(unspool_field, Field, name);
UNSPOOL_SAME_FIELD(unspool_field, Field, value);
UNSPOOL_SAME_FIELD(unspool_field, Field, format);
UNSPOOL_SAME_FIELD(unspool_field, Field, label);

static_assert(sizeof(unspool_event) == sizeof(Event));
UNSPOOL_SAME_FIELD(unspool_event, Event, name);
UNSPOOL_SAME_FIELD(unspool_event, Event, fields);
UNSPOOL_SAME_FIELD(unspool_event, Event, text);

static_assert(sizeof(unspool_custom) == sizeof(Custom));
UNSPOOL_SAME_FIELD(unspool_custom, Custom, type);
UNSPOOL_SAME_FIELD(unspool_custom, Custom, payload);

static_assert(is(UNSPOOL_FAULT_NO_SYNC, FaultCause::kNoSync));
static_assert(is(UNSPOOL_FAULT_BAD_PACKET, FaultCause::kBadPacket));
static_assert(is(UNSPOOL_FAULT_CUT_PACKET, FaultCause::kCutPacket));
static_assert(is(UNSPOOL_FAULT_OVERFLOW, FaultCause::kOverflow));
static_assert(is(UNSPOOL_FAULT_LOST_DATA, FaultCause::kLostData));
static_assert(is(UNSPOOL_FAULT_UNSUPPORTED, FaultCause::kUnsupported));
static_assert(is(UNSPOOL_FAULT_UNKNOWN_ADDRESS, FaultCause::kUnknownAddress));
static_assert(is(UNSPOOL_FAULT_RETURN_STACK_EMPTY, FaultCause::kReturnStackEmpty));
static_assert(is(UNSPOOL_FAULT_NO_CODE, FaultCause::kNoCode));
static_assert(is(UNSPOOL_FAULT_UNDEFINED_INSTRUCTION, FaultCause::kUndefinedInstruction));
static_assert(is(UNSPOOL_FAULT_IMPOSSIBLE_OUTCOME, FaultCause::kImpossibleOutcome));
static_assert(is(UNSPOOL_FAULT_UNTRACED_BRANCH, FaultCause::kUntracedBranch));
static_assert(is(UNSPOOL_FAULT_ENDLESS_WALK, FaultCause::kEndlessWalk));
static_assert(sizeof(unspool_fault) == sizeof(Fault));
UNSPOOL_SAME_FIELD(unspool_fault, Fault, cause);
UNSPOOL_SAME_FIELD(unspool_fault, Fault, has_address);
UNSPOOL_SAME_FIELD(unspool_fault, Fault, space);
UNSPOOL_SAME_FIELD(unspool_fault, Fault, address);
UNSPOOL_SAME_FIELD(unspool_fault, Fault, detail);

static_assert(sizeof(unspool_packet) == sizeof(Packet));
UNSPOOL_SAME_FIELD(unspool_packet, Packet, name);
UNSPOOL_SAME_FIELD(unspool_packet, Packet, fields);
UNSPOOL_SAME_FIELD(unspool_packet, Packet, bytes);

static_assert(is(UNSPOOL_RANGE, ElementKind::kRange));
static_assert(is(UNSPOOL_CONTEXT, ElementKind::kContext));
static_assert(is(UNSPOOL_EXCEPTION, ElementKind::kException));
static_assert(is(UNSPOOL_EXCEPTION_RETURN, ElementKind::kExceptionReturn));
static_assert(is(UNSPOOL_TIME, ElementKind::kTime));
static_assert(is(UNSPOOL_BOUNDARY, ElementKind::kBoundary));
static_assert(is(UNSPOOL_TRANSACTION, ElementKind::kTransaction));
static_assert(is(UNSPOOL_DATA, ElementKind::kData));
static_assert(is(UNSPOOL_MESSAGE, ElementKind::kMessage));
static_assert(is(UNSPOOL_EVENT, ElementKind::kEvent));
static_assert(is(UNSPOOL_CUSTOM, ElementKind::kCustom));
static_assert(is(UNSPOOL_FAULT, ElementKind::kFault));
static_assert(is(UNSPOOL_PACKET, ElementKind::kPacket));
static_assert(sizeof(unspool_element) == sizeof(Element));

static_assert(sizeof(unspool_range_count) == sizeof(RangeCount));
UNSPOOL_SAME_FIELD(unspool_range_count, RangeCount, range);
UNSPOOL_SAME_FIELD(unspool_range_count, RangeCount, space);
UNSPOOL_SAME_FIELD(unspool_range_count, RangeCount, count);

}  // namespace
}  // namespace unspool
