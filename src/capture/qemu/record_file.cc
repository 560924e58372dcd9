#include "capture/qemu/record_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <system_error>

#include "capture/shedder.h"

namespace unspool::qemu {
namespace {

// Items of later kinds are skipped.
size_t least_size(const RecordItem& head, Bytes bytes) {
  switch (head.kind) {
    case kItemProcess:
      return sizeof(RecordProcess);
    case kItemProgram:
    case kItemMapping:
      return sizeof(RecordMapping);
    case kItemHandler:
      return sizeof(RecordHandler);
    case kItemBlock:
      return sizeof(RecordBlock) +
             (bytes.size() < sizeof(RecordBlock) ? 0 : load<RecordBlock>(bytes.data()).code_size);
    default:
      return sizeof head;
  }
}

// A chunk is zeros where nothing was written, but a token can end in some too.
Buffer without_padding(const Buffer& flow) {
  const size_t last = as_text(flow.bytes()).find_last_not_of('\0');
  return flow.part(0, last == std::string_view::npos ? 0 : last + 8);
}

}  // namespace

bool is_record_file(Bytes bytes) { return as_text(bytes).starts_with(RECORD_MAGIC); }

RecordFile::RecordFile(const std::string& file, const Buffer& contents, bool is_mapped) {
  const Bytes bytes = contents.bytes();
  if (bytes.size() < sizeof header || !is_record_file(bytes))
    throw Error({file, "has no whole header of a recording", "record or copy it again"});
  header = load<RecordHeader>(bytes.data());
  if (header.version != kRecordVersion) {
    throw Error({file,
                 fmt::format("is a recording in version {} of the format, and this unspool reads "
                             "version {}",
                             header.version, int{kRecordVersion}),
                 "use the unspool that recorded it, or a newer one"});
  }
  if (header.lost != 0) {
    problems.push_back({file,
                        "recording stopped early: " +
                            std::generic_category().message(static_cast<int>(header.lost)),
                        "make room for the file, or record a shorter run"});
  } else if (bytes.size() < header.size) {
    problems.push_back({file,
                        fmt::format("is cut short, at {} of {} bytes", bytes.size(), header.size),
                        "copy all of it"});
  }

  const Shedder shedder({file, false, contents, is_mapped});
  std::optional<uint64_t> damage;
  for (uint64_t at = kRecordAlignment; at + sizeof(RecordChunk) <= bytes.size();) {
    auto chunk = load<RecordChunk>(&bytes[at]);
    if (chunk.kind == 0 || chunk.size == 0 || chunk.size % kRecordAlignment != 0) {
      // A process may have died between taking a chunk and filling it in.
      if (chunk.kind != 0 && !damage) damage = at;
      at += kRecordAlignment;
      continue;
    }
    const Buffer body = contents.part(at + sizeof chunk, chunk.size - sizeof chunk);
    const bool whole = at + chunk.size <= bytes.size();
    if (chunk.kind == kChunkOfItems) {
      exited[chunk.process] = chunk.state == kStateExited;
      if (!add_items(body.bytes(), chunk.process, bytes.size() / 8) && whole && !damage)
        damage = at;
    } else if (chunk.kind == kChunkOfFlow && chunk.thread != 0) {
      if (!whole) chunk.state = kStateLost;
      flows[chunk.thread].last = chunk;
      flows[chunk.thread].parts.push_back(without_padding(body));
      if (flows.size() > kMaxThreads) {
        throw Error(
            {file, fmt::format("has more than {} threads", kMaxThreads), "record a shorter run"});
      }
    }
    at += chunk.size;
    shedder.passed(chunk.size);
  }
  if (damage) {
    problems.push_back({fmt::format("{}+{:#x}", file, *damage), "this chunk is damaged",
                        "record or copy the file again"});
  }
  const auto execs = std::ranges::count_if(
      flows, [](const auto& flow) { return flow.second.last.state == kStateInExec; });
  if (execs != 0) {
    problems.push_back(
        {file,
         fmt::format("{} on to another program with exec, which runs outside QEMU "
                     "and is not recorded",
                     execs == 1 ? "a process went" : fmt::format("{} processes went", execs)),
         "record that program by itself"});
  }
  std::ranges::stable_sort(items, {}, [](const Item& item) { return item.head.id; });
}

bool RecordFile::add_items(Bytes bytes, uint32_t process, uint64_t most_id) {
  while (bytes.size() >= sizeof(RecordItem)) {
    const auto head = load<RecordItem>(bytes.data());
    if (head.kind == 0) break;
    if (head.size > bytes.size() || head.size < least_size(head, bytes) || head.id == 0 ||
        head.id > most_id)
      return false;
    items.push_back({head, process, bytes.first(head.size)});
    bytes = bytes.subspan(head.size);
  }
  return true;
}

}  // namespace unspool::qemu
