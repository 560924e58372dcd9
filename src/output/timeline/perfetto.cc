// Perfetto's protobuf format. The numbers are those of protos/perfetto/trace in its repository.
#include <protozero/pbf_writer.hpp>
#include <protozero/varint.hpp>
#include <string>
#include <vector>

#include "output/timeline/writers.h"
#include "unspool/text.h"

namespace unspool::timeline {
namespace {

using Message = protozero::pbf_writer;
using Tag = protozero::pbf_tag_type;

constexpr Tag kPacket = 1;  // of Trace
namespace packet {
constexpr Tag kTimestamp = 8, kSequenceId = 10, kTrackEvent = 11, kInternedData = 12, kFlags = 13,
              kTrackDescriptor = 60;
constexpr uint32_t kStateCleared = 1, kNeedsState = 2;
}  // namespace packet
namespace track {
constexpr Tag kUuid = 1, kName = 2, kParentUuid = 5, kCounter = 8;
}
namespace event {
constexpr Tag kCategoryIids = 3, kAnnotations = 4, kType = 9, kNameIid = 10, kTrackUuid = 11,
              kName = 23, kCounterValue = 30, kDoubleCounterValue = 44, kFlowIds = 47,
              kTerminatingFlowIds = 48;
enum Type : uint8_t { kSliceBegin = 1, kSliceEnd, kInstant, kCounter };
}  // namespace event
namespace interned {
constexpr Tag kCategories = 1, kEventNames = 2;
constexpr Tag kIid = 1, kName = 2;  // of either
}  // namespace interned
namespace annotation {
constexpr Tag kBool = 2, kUint = 3, kString = 6, kPointer = 7, kName = 10;
}

constexpr uint64_t kSequence = 1;
constexpr uint64_t kInterpolatedIid = 1;  // a category's iid

void annotate(const Field& field, Message& parent) {
  Message message(parent, event::kAnnotations);
  message.add_string(annotation::kName, field.name);
  if (field.format == FieldFormat::kLabel && field.label != nullptr) {
    message.add_string(annotation::kString, field.label);
  } else if (field.format == FieldFormat::kFlag) {
    message.add_bool(annotation::kBool, field.value != 0);
  } else {
    message.add_uint64(field.format == FieldFormat::kHex ? annotation::kPointer : annotation::kUint,
                       field.value);
  }
}

// The millions of packets for calls have only numbers, so they are written in place, and are short
// enough for lengths of one byte.
char* put_number(char* at, Tag tag, uint64_t value) {
  *at++ = static_cast<char>(tag << 3);
  return at + protozero::add_varint_to_buffer(at, value);
}

char* open_message(char* at, Tag tag) {
  *at = static_cast<char>(tag << 3 | static_cast<Tag>(protozero::pbf_wire_type::length_delimited));
  return at + 2;
}

void close_message(char* start, const char* end) { start[-1] = static_cast<char>(end - start); }

class PerfettoWriter {
 public:
  PerfettoWriter(const Sheet& sheet, Sink& sink)
      : sheet_(sheet), sink_(sink), iids_(sheet.functions.size()) {}

  void write() {
    put([](Message& message) {
      message.add_uint32(packet::kFlags, packet::kStateCleared);
      intern(message, interned::kCategories, kInterpolatedIid, "interpolated");
    });
    // Rows have the low numbers, which take one byte.
    const uint64_t first_group = sheet_.rows.size() + 1;
    for (size_t i = 0; i < sheet_.groups.size(); ++i)
      describe(first_group + i, sheet_.groups[i], 0, false);
    put_notes(first_group + sheet_.groups.size());
    uint64_t uuid = 0;
    for (const Row& row : sheet_.rows) {
      describe(++uuid, row.title, first_group + row.group, row.kind == LaneKind::kCounter);
      put_row(row, uuid);
    }
  }

 private:
  template <typename Fill>
  void put(Fill fill) {
    buffer_.clear();
    {
      Message trace(buffer_);
      Message message(trace, kPacket);
      message.add_uint64(packet::kSequenceId, kSequence);
      fill(message);
    }
    sink_.write(buffer_);
  }

  template <typename Fill>
  void put_event(int64_t time, uint64_t uuid, event::Type type, Fill fill) {
    put([&](Message& message) {
      message.add_uint64(packet::kTimestamp, static_cast<uint64_t>(time));
      message.add_uint32(packet::kFlags, packet::kNeedsState);
      Message inner(message, packet::kTrackEvent);
      inner.add_enum(event::kType, type);
      inner.add_uint64(event::kTrackUuid, uuid);
      fill(inner);
    });
  }

  static void intern(Message& message, Tag table, uint64_t iid, const std::string& name) {
    Message data(message, packet::kInternedData);
    Message entry(data, table);
    entry.add_uint64(interned::kIid, iid);
    entry.add_string(interned::kName, name);
  }

  void describe(uint64_t uuid, const std::string& title, uint64_t parent, bool is_counter) {
    put([&](Message& message) {
      Message descriptor(message, packet::kTrackDescriptor);
      descriptor.add_uint64(track::kUuid, uuid);
      descriptor.add_string(track::kName, printable(title));
      if (parent != 0) descriptor.add_uint64(track::kParentUuid, parent);
      if (is_counter) descriptor.add_message(track::kCounter, std::string());
    });
  }

  void put_notes(uint64_t uuid) {
    if (!sheet_.notes.empty()) describe(uuid, "notes", 0, false);
    for (const std::string& note : sheet_.notes) {
      put_event(sheet_.start, uuid, event::kInstant,
                [&](Message& message) { message.add_string(event::kName, printable(note)); });
    }
  }

  void put_row(const Row& row, uint64_t uuid) {
    const bool calls = row.kind == LaneKind::kCalls;
    const auto begin = [&](const Bar& bar, const Bar* /*parent*/) {
      if (calls) return put_edge(bar.start, uuid, iid(bar.subject), bar.interpolated);
      if (row.kind == LaneKind::kCounter) return put_level(bar, uuid);
      put_mark(bar, uuid);
    };
    for_each_edge(row, begin, [&](const Bar& bar, const Bar* /*parent*/) {
      if (calls || !sheet_.details[bar.subject].mark->is_instant())
        put_edge(bar.end, uuid, 0, false);
    });
  }

  uint64_t iid(uint32_t function) {
    if (iids_[function] == 0) [[unlikely]] {
      iids_[function] = ++names_;
      put([&](Message& message) {
        intern(message, interned::kEventNames, names_, printable(sheet_.functions[function]));
      });
    }
    return iids_[function];
  }

  // With no `name`, a slice's end.
  void put_edge(int64_t time, uint64_t uuid, uint64_t name, bool interpolated) {
    constexpr size_t kRoom = 64;
    char* const outer = open_message(sink_.reserve(kRoom), kPacket);
    char* at = put_number(outer, packet::kTimestamp, static_cast<uint64_t>(time));
    at = put_number(at, packet::kSequenceId, kSequence);
    if (name != 0) at = put_number(at, packet::kFlags, packet::kNeedsState);
    char* const inner = open_message(at, packet::kTrackEvent);
    at = put_number(inner, event::kType, name != 0 ? event::kSliceBegin : event::kSliceEnd);
    at = put_number(at, event::kTrackUuid, uuid);
    if (name != 0) at = put_number(at, event::kNameIid, name);
    if (interpolated) at = put_number(at, event::kCategoryIids, kInterpolatedIid);
    close_message(inner, at);
    close_message(outer, at);
    sink_.commit(at);
  }

  void put_level(const Bar& bar, uint64_t uuid) {
    const uint64_t level = sheet_.details[bar.subject].mark->value;
    put_event(bar.start, uuid, event::kCounter, [&](Message& message) {
      if (level > INT64_MAX)
        return message.add_double(event::kDoubleCounterValue, static_cast<double>(level));
      message.add_uint64(event::kCounterValue, level);
    });
  }

  void put_mark(const Bar& bar, uint64_t uuid) {
    const Detail& detail = sheet_.details[bar.subject];
    const event::Type type = detail.mark->is_instant() ? event::kInstant : event::kSliceBegin;
    put_event(bar.start, uuid, type, [&](Message& message) {
      message.add_string(event::kName, printable(detail.mark->name));
      if (bar.interpolated) message.add_uint64(event::kCategoryIids, kInterpolatedIid);
      if (detail.arrow_in != 0) message.add_fixed64(event::kTerminatingFlowIds, detail.arrow_in);
      if (detail.arrow_out != 0) message.add_fixed64(event::kFlowIds, detail.arrow_out);
      for (const Field& field : detail.mark->fields) annotate(field, message);
    });
  }

  const Sheet& sheet_;
  Sink& sink_;
  std::string buffer_;
  std::vector<uint64_t> iids_;  // by function; 0 until its name is written
  uint64_t names_ = 0;
};

}  // namespace

void write_perfetto(const Sheet& sheet, Sink& sink) { PerfettoWriter(sheet, sink).write(); }

}  // namespace unspool::timeline
