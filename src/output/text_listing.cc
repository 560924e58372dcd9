#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "analysis/message_lines.h"
#include "output/element_listing.h"
#include "output/put.h"
#include "output/text_ranges.h"
#include "unspool/text.h"

namespace unspool {
namespace {

// The first column, by source; empty if there is only one.
std::vector<std::string> source_column(const Capture& capture) {
  std::vector<std::string> cells;
  for (const SourceInfo& source : capture.sources()) cells.push_back(printable(source.name));
  if (cells.size() < 2) return {""};
  size_t width = std::string_view("source").size();
  for (const std::string& cell : cells) width = std::max(width, cell.size());
  for (std::string& cell : cells) cell.resize(width + 1, ' ');
  return cells;
}

// A name from element.h, as words.
struct Words {
  std::string_view name;
};

Sink& operator<<(Sink& sink, Words words) {
  sink.commit(std::ranges::replace_copy(words.name, sink.reserve(words.name.size()), '_', ' ').out);
  return sink;
}

class TextListing final : public ElementListing<TextListing> {
 public:
  TextListing(const Capture& capture, Sink& sink, const ListingOptions& options)
      : ElementListing(capture, sink, options),
        palette_(Palette::of(options.colour)),
        sources_(source_column(capture)),
        offset_width_(std::max(7U, hex_digits(capture.trace_bytes()) + 1)),
        ranges_(capture, places_, options, sources_[0].size() + offset_width_ + 2),
        isas_(capture.sources().size(), Isa::kUnknown) {}

  bool holds_back(const Element& element) {
    if (element.kind() == ElementKind::kMessage) return lines_.take(batch_.source, element);
    // A line does not go on over a gap, and keeps its place among instructions.
    if (!lines_.empty() && (element.kind() == ElementKind::kFault ||
                            (element.kind() == ElementKind::kRange && !element.range().sample)))
      lines_.flush(batch_.source);
    return false;
  }

  [[nodiscard]] EmbeddedSource source() const override { return ranges_.source(); }

  void finish() override {
    for (uint32_t source = 0; source < isas_.size(); ++source) lines_.flush(source);
  }

  void begin_line(const Element& element) {
    if (!has_heading_) [[unlikely]]
      put_heading();
    if (element.kind() == ElementKind::kRange && element.range().isa != isas_[batch_.source])
        [[unlikely]] {
      isas_[batch_.source] = element.range().isa;
      put_margin(batch_.source, element.offset());
      note(palette_.dim) << "instruction set " << name(element.range().isa);
      end();
    }
    put_margin(batch_.source, element.offset());
  }

  std::string fragment(const Range& range) { return ranges_.lines(space(), range); }

  void put(const Context& context) {
    note(palette_.blue) << "context";
    std::string_view separator = ": ";
    const auto item = [&]() -> Sink& { return out_ << std::exchange(separator, ", "); };
    if (context.has_exception_level) item() << "EL" << Decimal{context.exception_level};
    if (context.security != Security::kUnknown)
      item() << (context.security == Security::kNonSecure ? "non-secure" : name(context.security));
    if (context.width != 0) item() << Decimal{context.width} << "-bit";
    if (context.has_context_id) item() << "context ID " << Hex{context.context_id};
    if (context.has_vmid) item() << "VMID " << Hex{context.vmid};
    if (context.thread != 0) item() << printable(thread_title(capture_.thread(context.thread)));
    end();
  }

  void put(const Exception& exception) {
    note(palette_.yellow) << "exception";
    if (exception.has_number) out_ << " " << Decimal{exception.number};
    if (exception.name != nullptr) out_ << " (" << exception.name << ")";
    if (exception.tail_chained) out_ << ", tail-chained";
    if (exception.data_marker) out_ << ", data marker";
    if (exception.at_branch_target) out_ << ", at a branch target";
    if (exception.has_return_address)
      put_address(", returns to ", space(), exception.return_address);
    end();
  }

  void put(const ExceptionReturn& exit) {
    note(palette_.yellow) << "return from exception";
    if (exit.has_number) out_ << " " << Decimal{exit.number};
    end();
  }

  void put(const Time& time) {
    note(palette_.dim);
    switch (time.kind) {
      case TimeKind::kTimestamp:
        put_timestamp(time);
        break;
      case TimeKind::kCycles:
        out_ << "cycles ";
        time.has_cycles ? out_ << "+" << Decimal{time.cycles} : out_ << "unknown";
        break;
      case TimeKind::kFrequency:
        out_ << "frequency ";
        time.value != 0 ? out_ << Decimal{time.value} << " Hz" : out_ << "changed";
        break;
      case TimeKind::kMarker:
        out_ << "timestamp marker";
        break;
    }
    if (time.has_cycles && time.kind != TimeKind::kCycles)
      out_ << ", cycles +" << Decimal{time.cycles};
    if (time.frequency_changed && time.kind != TimeKind::kFrequency) out_ << ", frequency changed";
    if (time.estimated) out_ << ", estimated";
    end();
  }

  void put(const Boundary& boundary) {
    note(palette_.blue) << "trace " << name(boundary.kind);
    if (boundary.has_address) put_address(" at ", space(), boundary.address);
    if (boundary.reason != BoundaryReason::kFilter && boundary.reason != BoundaryReason::kEndOfData)
      out_ << " (" << name(boundary.reason) << ")";
    end();
  }

  void put(const Transaction& transaction) {
    note(palette_.yellow) << "transaction " << Words{name(transaction.kind)};
    end();
  }

  void put(const Data& data) {
    note(palette_.magenta) << (data.direction == Direction::kUnknown ? "access"
                                                                     : name(data.direction));
    if (data.size != 0) out_ << " of " << counted(data.size, "byte");
    if (data.has_address) out_ << " at " << Hex{data.address};
    if (data.has_value) out_ << ", value " << Hex{data.value};
    if (data.has_instruction) out_ << ", by instruction " << Decimal{data.instruction};
    if (data.failed) out_ << ", failed";
    end();
  }

  void put(const Message& message, std::optional<std::string_view> line = std::nullopt) {
    note(palette_.magenta) << "message";
    if (message.has_master) out_ << " master " << Decimal{message.master};
    out_ << " channel " << Decimal{message.channel};
    if (line) {
      out_ << ": \"" << printable(*line) << "\"";
    } else if (message.bits != 0) {
      out_ << ": " << Hex{message.payload} << " (" << Decimal{message.bits} << " bits)";
      if (message.bits == 8 && message.payload >= ' ' && message.payload <= '~')
        out_ << " '" << std::string(1, static_cast<char>(message.payload)) << "'";
    }
    put_text(message.text);
    if (message.marked) out_ << ", marked";
    end();
  }

  void put(const Event& event) {
    note(palette_.magenta) << event.name;
    put_text(event.text);
    out_ << Fields{batch_.fields(event.fields)};
    end();
  }

  void put(const Custom& custom) {
    note(palette_.magenta) << "custom " << Decimal{custom.type} << ": "
                           << HexBytes{batch_.bytes(custom.payload)};
    end();
  }

  void put(const Fault& fault) {
    out_ << palette_.red << "!! " << explain(fault);
    if (fault.has_address) put_address(": ", fault.space, fault.address);
    end();
  }

  void put(const Packet& packet) {
    const auto bytes = batch_.bytes(packet.bytes);
    const bool cut = bytes.size() > kPacketBytes;
    const auto shown = cut ? bytes.first(kPacketBytes - 1) : bytes;
    out_ << HexBytes{shown} << (cut ? ".." : "")
         << Padding{2 * std::min(bytes.size(), kPacketBytes), 2 * kPacketBytes + 2} << palette_.bold
         << packet.name << palette_.plain;
    out_ << Fields{batch_.fields(packet.fields)};
    out_ << "\n";
  }

 private:
  static constexpr size_t kPacketBytes = 10;  // that are shown

  void put_heading() {
    has_heading_ = true;
    out_ << palette_.dim
         << fmt::format("{:<{}}{:>{}}  ", sources_[0].empty() ? "" : "source", sources_[0].size(),
                        "offset", offset_width_)
         << (options_.packets ? fmt::format("{:<{}}  packet", "bytes", 2 * kPacketBytes)
                              : ranges_.heading());
    end();
  }

  void put_margin(uint32_t source, uint64_t offset) {
    out_ << palette_.dim << sources_[source] << Padding{hex_digits(offset), offset_width_};
    out_.commit(put_hex(out_.reserve(kNumberRoom), offset));
    out_ << palette_.plain << "  ";
  }

  // Starts a line that is not a range, so that the eye can pass over it or find it.
  Sink& note(std::string_view colour) { return out_ << colour << "-- "; }
  void end() { out_ << palette_.plain << "\n"; }

  void put_address(std::string_view before, SpaceId in, uint64_t address) {
    out_ << before << Hex{address};
    if (const std::string place = places_.name(in, address); !place.empty())
      out_ << " <" << printable(place) << ">";
  }

  void put_timestamp(const Time& time) {
    out_ << "time " << Decimal{time.value};
    const uint64_t rate = capture_.sources()[batch_.source].ticks_per_second;
    if (rate == 0) return;
    const auto nanoseconds =
        static_cast<uint64_t>(__uint128_t{time.value % rate} * 1000000000 / rate);
    out_ << fmt::format(" ({}.{:09} s)", time.value / rate, nanoseconds);
  }

  void put_text(Slice text) {
    if (text.size != 0) out_ << " \"" << printable(batch_.text(text)) << "\"";
  }

  const Palette palette_;
  const std::vector<std::string> sources_;
  const size_t offset_width_;
  TextRanges ranges_;
  std::vector<Isa> isas_;  // of each source's latest range
  bool has_heading_ = false;
  MessageLines lines_{
      [this](uint32_t source, const Element& element, std::optional<std::string_view> line) {
        if (!has_heading_) put_heading();
        put_margin(source, element.offset());
        put(element.message(), line);
      }};
};

}  // namespace

std::unique_ptr<Listing> text_listing(const Capture& capture, Sink& sink,
                                      const ListingOptions& options) {
  return std::make_unique<TextListing>(capture, sink, options);
}

}  // namespace unspool
