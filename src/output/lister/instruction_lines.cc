// ETMv3, PTM, ETMv4 and ETE.
#include <fmt/core.h>

#include "output/fragments.h"
#include "output/lister/element_lines.h"
#include "output/lister/range_text.h"
#include "protocol/protocol.h"

namespace unspool::lister {
namespace {

// The translation regime that code was looked for in.
std::string_view memory_space(const Context& context, Family family) {
  const unsigned level = context.exception_level;
  const bool exact = family == Family::kEtm4 && context.has_exception_level;
  switch (context.security) {
    case Security::kRoot:
      return "0x80:Root";
    case Security::kRealm:
      return level == 2 ? "0x40:EL2R" : "0x20:EL1R";
    case Security::kNonSecure:
      return !exact ? "0x6:Any NS" : level == 2 ? "0x4:EL2N" : "0x2:EL1N";
    default:
      return !exact ? "0x19:Any S" : level == 3 ? "0x8:EL3" : level == 2 ? "0x10:EL2S" : "0x1:EL1S";
  }
}

class InstructionLines final : public ElementLines {
 public:
  InstructionLines(const Session& session, size_t source, Lines& lines)
      : ElementLines(session.streams[source], lines),
        code_(session.data->code),
        rules_(session.data->sources[source].recordings.front().protocol->rules()),
        gray_(session.detail(source, "timestamps").ends_with("Gray")),
        // Elsewhere an exception return is a P0 element, or stands for the instruction before it.
        holds_returns_(stream_.dialect->protocol == "etm4" &&
                       session.detail(source, "profile") != "M") {
    context_.space = session.data->sources[source].info.space;
  }

  void write(const Batch& batch) override {
    for (size_t at = 0; at < batch.elements.size(); ++at) {
      const Element& element = batch.elements[at];
      if (element.kind() == ElementKind::kRange) [[likely]] {
        if (!held_.empty()) release();
        const Range& range = element.range();
        lines_.range(element.offset(), stream_.id,
                     fragments_.get(context_.space, range, [&] { return text(range); }));
        at += lines_.ranges(batch.elements.subspan(at + 1), fragments_.known(), context_.space);
        last_offset_ = batch.elements[at].offset();
      } else if (!hold(element)) {
        // An exception breaks the flow anyway, and OpenCSD adds nothing to say so.
        const Element* next = &element + 1;
        flow_breaks_ = next != std::to_address(batch.elements.end()) &&
                       next->kind() == ElementKind::kException &&
                       next->offset() == element.offset();
        write_other(batch, element);
      }
    }
  }

  // Of what no P0 element followed, OpenCSD keeps the times and messages before any Trace On.
  void finish() override {
    for (const Element& element : held_) {
      if (element.kind() == ElementKind::kBoundary) break;
      if (element.kind() == ElementKind::kTime || element.kind() == ElementKind::kMessage)
        write_other({}, element);
    }
    ElementLines::finish();
  }

 private:
  [[nodiscard]] Family family() const { return stream_.dialect->family; }

  // OpenCSD does not see that an IT instruction makes others conditional.
  [[nodiscard]] std::string text(Range range) const {
    if (range.isa == Isa::kT32 && range.conditional)
      range.conditional =
          code_.instruction(context_.space, range.isa, range.last_address()).conditional;
    return fmt::format(" ID:{:x}; OCSD_GEN_TRC_ELEM_{}", stream_.id, range_text(range, rules_));
  }

  // OpenCSD lists an ETMv4 context, and what follows it, only once something has run. False, with
  // nothing held any more, for an element that is to be written now.
  bool hold(const Element& element) {
    constexpr size_t kMostHeld = 256;
    const ElementKind kind = element.kind();
    const bool is_on =
        kind == ElementKind::kBoundary && element.boundary().kind == BoundaryKind::kOn;
    const bool waits = kind == ElementKind::kContext || is_on ||
                       (kind == ElementKind::kExceptionReturn && holds_returns_);
    const bool follows = kind == ElementKind::kTime || kind == ElementKind::kMessage;
    if (family() == Family::kEtm4 && (waits || (follows && !held_.empty())) &&
        held_.size() < kMostHeld) {
      held_.push_back(element);
      return true;
    }
    if (kind == ElementKind::kFault) {
      const FaultCause cause = element.fault().cause;
      if (cause == FaultCause::kCutPacket) return true;
      if (cause == FaultCause::kBadPacket) held_.clear();
    }
    if (kind == ElementKind::kBoundary && element.boundary().reason != BoundaryReason::kDiscard &&
        !is_on)
      return true;
    release();
    return false;
  }

  void release() {
    for (const Element& element : held_) write_other({}, element);
    held_.clear();
  }

  // OpenCSD has no line for the kinds that are left out.
  void write_other(const Batch& batch, const Element& element) {
    static constexpr std::string_view kTransactions[] = {"Init", "Start", "Commit", "Fail"};
    switch (element.kind()) {
      case ElementKind::kContext:
        return context(element);
      case ElementKind::kException:
        return exception(element);
      case ElementKind::kExceptionReturn:
        line(element) << "EXCEPTION_RET(";
        return;
      case ElementKind::kTime:
        return time(element);
      case ElementKind::kBoundary:
        return boundary(element);
      case ElementKind::kTransaction:
        line(element) << "MEMTRANS("
                      << kTransactions[static_cast<size_t>(element.transaction().kind)];
        return;
      case ElementKind::kMessage:
        line(element) << "INSTRUMENTATION(EL" << Decimal{element.message().channel} << "; "
                      << PaddedHex{element.message().payload, 16};
        return;
      case ElementKind::kEvent:
        return event(batch, element);
      case ElementKind::kFault:
        return fault(element);
      default:
        return;
    }
  }

  void context(const Element& element) {
    static constexpr std::string_view kSecurity[] = {"S", "S", "N", "Root", "Realm"};
    context_ = element.context();
    const bool wide = context_.width == 64;
    Sink& out = line(element) << "PE_CONTEXT((ISA="
                              << (wide             ? "A64"
                                  : context_.thumb ? "T32"
                                                   : "A32")
                              << ") ";
    if (context_.has_exception_level) out << "EL" << Decimal{context_.exception_level};
    out << kSecurity[static_cast<size_t>(context_.security)]
        << (wide ? "; 64-bit; " : "; 32-bit; ");
    if (context_.has_vmid) out << "VMID=" << Hex{context_.vmid} << "; ";
    if (context_.has_context_id) out << "CTXTID=" << Hex{context_.context_id} << "; ";
  }

  void exception(const Element& element) {
    const Exception& exception = element.exception();
    Sink& out = line(element) << "EXCEPTION(";
    // For ETMv4 it shows the packet's address even where that is a marker and not a place.
    const bool shown = family() == Family::kEtm4
                           ? exception.return_address != 0 || exception.has_return_address
                           : exception.has_return_address && family() == Family::kPtm;
    if (shown) {
      out << "pref ret addr:" << Hex{exception.return_address}
          << (exception.at_branch_target ? " [addr also prev br tgt]; " : "; ");
    }
    out << "excep num (" << PaddedHex{exception.number, 2} << ") ";
  }

  void time(const Element& element) {
    const Time& time = element.time();
    Sink* out = time.attached ? lines_.continuation(stream_.id) : nullptr;
    if (time.kind == TimeKind::kMarker) {
      out = &(line(element) << "SYNC_MARKER( [Timestamp marker(0x00000000)]");
    } else if (time.kind == TimeKind::kTimestamp) {
      out = &(line(element) << "TIMESTAMP( [ TS="
                            << PaddedHex{gray_ ? time.value ^ time.value >> 1 : time.value, 12}
                            << "]; ");
    } else if (out == nullptr) {
      if (family() == Family::kPtm) return;  // the cycles of code that is missing
      out = &(line(element) << "CYCLE_COUNT(");
    }
    // A count that is not known reads as 0.
    if (time.has_cycles || time.kind == TimeKind::kCycles)
      *out << " [CC=" << Decimal{time.has_cycles ? time.cycles : 0} << "]; ";
  }

  void boundary(const Element& element) {
    const Boundary& boundary = element.boundary();
    if (boundary.kind == BoundaryKind::kOn) {
      line(element) << "TRACE_ON( ["
                    << (boundary.reason == BoundaryReason::kOverflow ? "overflow]"
                        : boundary.reason == BoundaryReason::kDebug  ? "debug restart]"
                                                                     : "begin or filter]");
    } else if (boundary.reason == BoundaryReason::kDiscard) {
      no_sync(element, "discard");
    }
  }

  void event(const Batch& batch, const Element& element) {
    const std::string_view name = element.event().name;
    if (name == "trigger") {
      line(element) << "EVENT( Trigger; ";
    } else if (name == "address_unknown") {
      line(element) << "ADDR_UNKNOWN(";
    } else if (const auto events = field_value(batch, element.event(), "events")) {
      line(element) << "EVENT( Numbered:" << Decimal{*events} << "; ";
    }
  }

  void fault(const Element& element) {
    const Fault& fault = element.fault();
    if (fault.cause == FaultCause::kNoCode) {
      line(element) << "ADDR_NACC( " << Hex{fault.address} << "; Memspace ["
                    << memory_space(context_, family()) << "] ";
    } else if (fault.cause == FaultCause::kOverflow) {
      // The others say it when tracing resumes.
      if (family() == Family::kEtm4) no_sync(element, "overflow");
    } else if (fault.cause == FaultCause::kUnknownAddress && family() == Family::kEtm3) {
      line(element) << "ADDR_UNKNOWN(";
    } else {
      error(element, !flow_breaks_);
    }
  }

  const CodeMap& code_;
  Rules rules_;
  bool gray_;  // OpenCSD leaves such timestamps in their code
  bool holds_returns_;
  bool flow_breaks_ = false;  // straight after the element being written
  std::vector<Element> held_;
  Fragments fragments_;
  Context context_{};
};

}  // namespace

std::unique_ptr<ElementLines> instruction_lines(const Session& session, size_t source,
                                                Lines& lines) {
  return std::make_unique<InstructionLines>(session, source, lines);
}

}  // namespace unspool::lister
