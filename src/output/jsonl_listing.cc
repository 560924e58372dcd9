#include <fmt/core.h>

#include "output/annotation.h"
#include "output/element_listing.h"
#include "output/json.h"
#include "output/put.h"

namespace unspool {
namespace {

// Members of the object that a line holds, each after a comma.
class Members {
 public:
  explicit Members(Sink& sink) : out_(sink) {}

  Sink& key(std::string_view name) { return out_ << ",\"" << name << "\":"; }
  void number(std::string_view name, uint64_t value) { key(name) << Decimal{value}; }
  void hex(std::string_view name, uint64_t value) { key(name) << "\"" << Hex{value} << "\""; }
  void bytes(std::string_view name, std::span<const uint8_t> value) {
    key(name) << "\"" << HexBytes{value} << "\"";
  }
  void flag(std::string_view name, bool value) {
    if (value) key(name) << "true";
  }
  void text(std::string_view name, std::string_view value) { key(name) << JsonText{value}; }

  void fields(std::span<const Field> fields) {
    key("fields") << "{";
    for (const Field& field : fields) {
      out_ << (&field == fields.data() ? "\"" : ",\"") << field.name << "\":" << JsonValue{field};
    }
    out_ << "}";
  }

  void end() { out_ << "}\n"; }

 private:
  Sink& out_;
};

void append_item(std::string& list, const std::string& item) {
  list += list.empty() ? item : "," + item;
}

class JsonlListing final : public ElementListing<JsonlListing> {
 public:
  JsonlListing(const Capture& capture, Sink& sink, const ListingOptions& options)
      : ElementListing(capture, sink, options), json_(sink) {
    for (const SourceInfo& source : capture.sources())
      sources_.push_back(fmt::format(R"(","source":{},"offset":)", json_string(source.name)));
  }

  void begin_line(const Element& element) {
    out_ << R"({"kind":")" << name(element.kind()) << sources_[batch_.source]
         << Decimal{element.offset()};
    if (!has_version_) [[unlikely]] {
      json_.number("version", kJsonVersion);
      has_version_ = true;
    }
  }

  [[nodiscard]] std::string fragment(const Range& range) const {
    std::string text = fmt::format(
        R"(,"start":"{:#x}","end":"{:#x}","count":{},"isa":"{}","last":"{}","last_size":{})"
        R"(,"conditional":{},"taken":{}{}{})",
        range.start, range.end, range.count, name(range.isa), name(range.last), range.last_size,
        bool{range.conditional}, bool{range.taken}, range.no_path ? R"(,"no_path":true)" : "",
        range.sample ? R"(,"sample":true)" : "");
    if (const auto symbol = capture_.code().symbol(space(), range.start))
      text += R"(,"function":)" + json_string(demangle(symbol->name));
    if (const auto mapping = capture_.code().mapping(space(), range.start))
      text += R"(,"image":)" + json_string(places_.image_name(mapping->image));
    return text + annotations(range) + "}\n";
  }

  void put(const Context& context) {
    if (context.has_exception_level) json_.number("exception_level", context.exception_level);
    if (context.security != Security::kUnknown) json_.text("security", name(context.security));
    if (context.width != 0) json_.number("width", context.width);
    if (context.has_context_id) json_.hex("context_id", context.context_id);
    if (context.has_vmid) json_.hex("vmid", context.vmid);
    json_.flag("thumb", context.thumb);
    if (context.thread != 0) {
      const Thread& thread = capture_.thread(context.thread);
      json_.key("pid") << std::to_string(thread.pid);
      json_.key("tid") << std::to_string(thread.tid);
      json_.text("thread", thread.name);
    }
    json_.end();
  }

  void put(const Exception& exception) {
    if (exception.has_number) json_.number("number", exception.number);
    if (exception.name != nullptr) json_.text("name", exception.name);
    if (exception.has_return_address) json_.hex("return_address", exception.return_address);
    json_.flag("tail_chained", exception.tail_chained);
    json_.flag("data_marker", exception.data_marker);
    json_.flag("at_branch_target", exception.at_branch_target);
    json_.end();
  }

  void put(const ExceptionReturn& exit) {
    if (exit.has_number) json_.number("number", exit.number);
    json_.end();
  }

  void put(const Time& time) {
    json_.text("type", name(time.kind));
    if (time.kind == TimeKind::kTimestamp) json_.hex("value", time.value);
    if (time.kind == TimeKind::kFrequency && time.value != 0) json_.number("hertz", time.value);
    if (time.has_cycles) json_.number("cycles", time.cycles);
    json_.flag("frequency_changed", time.frequency_changed);
    json_.flag("estimated", time.estimated);
    json_.flag("attached", time.attached);
    json_.end();
  }

  void put(const Boundary& boundary) {
    json_.text("type", name(boundary.kind));
    json_.text("reason", name(boundary.reason));
    if (boundary.has_address) json_.hex("address", boundary.address);
    json_.end();
  }

  void put(const Transaction& transaction) {
    json_.text("type", name(transaction.kind));
    json_.end();
  }

  void put(const Data& data) {
    json_.text("direction", name(data.direction));
    if (data.has_address) json_.hex("address", data.address);
    if (data.has_value) json_.hex("value", data.value);
    if (data.size != 0) json_.number("size", data.size);
    if (data.has_instruction) json_.number("instruction", data.instruction);
    json_.flag("failed", data.failed);
    json_.end();
  }

  void put(const Message& message) {
    if (message.has_master) json_.number("master", message.master);
    json_.number("channel", message.channel);
    if (message.bits != 0) {
      json_.hex("payload", message.payload);
      json_.number("bits", message.bits);
    }
    put_text(message.text);
    json_.flag("marked", message.marked);
    json_.end();
  }

  void put(const Event& event) {
    json_.text("name", event.name);
    put_text(event.text);
    json_.fields(batch_.fields(event.fields));
    json_.end();
  }

  void put(const Custom& custom) {
    json_.number("type", custom.type);
    json_.bytes("bytes", batch_.bytes(custom.payload));
    json_.end();
  }

  void put(const Fault& fault) {
    json_.text("cause", name(fault.cause));
    if (fault.has_address) json_.hex("address", fault.address);
    json_.text("text", explain(fault));
    json_.end();
  }

  void put(const Packet& packet) {
    json_.text("name", packet.name);
    json_.bytes("bytes", batch_.bytes(packet.bytes));
    json_.fields(batch_.fields(packet.fields));
    json_.end();
  }

 private:
  void put_text(Slice text) {
    if (text.size != 0) json_.text("text", batch_.text(text));
  }

  [[nodiscard]] std::string annotations(const Range& range) const {
    std::string instructions;
    std::string lines;
    for (const auto& [address, disassembly, frames] :
         annotate(capture_.code(), space(), range, options_)) {
      if (!disassembly.empty())
        append_item(instructions, fmt::format(R"({{"address":"{:#x}","text":{}}})", address,
                                              json_string(disassembly)));
      std::string stack;
      for (const auto& [function, file, line] : frames)
        append_item(stack, fmt::format(R"({{"function":{},"file":{},"line":{}}})",
                                       json_string(demangle(function)), json_string(file), line));
      if (!stack.empty())
        append_item(lines, fmt::format(R"({{"address":"{:#x}","frames":[{}]}})", address, stack));
    }
    return (options_.disassemble ? R"(,"instructions":[)" + instructions + "]" : "") +
           (options_.source ? R"(,"lines":[)" + lines + "]" : "");
  }

  Members json_;
  std::vector<std::string> sources_;  // by source: from the end of the kind to the offset
  bool has_version_ = false;
};

}  // namespace

std::unique_ptr<Listing> jsonl_listing(const Capture& capture, Sink& sink,
                                       const ListingOptions& options) {
  return std::make_unique<JsonlListing>(capture, sink, options);
}

}  // namespace unspool
