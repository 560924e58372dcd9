#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/buffer.h"
#include "base/plain_text.h"
#include "protocol/etrace/record_format.h"
#include "unspool/error.h"

namespace unspool::qemu {

[[nodiscard]] bool is_record_file(Bytes bytes);

// The chunks of a file that the plugin wrote, sorted out. All lengths have been checked.
struct RecordFile {
  static constexpr size_t kMaxThreads = 1 << 16;

  struct Item {
    RecordItem head;
    uint32_t process;
    Bytes bytes;

    // Of a kItemProgram or a kItemMapping.
    [[nodiscard]] std::string path() const {
      return std::string(before_nul(as_text(bytes.subspan(sizeof(RecordMapping)))));
    }
    template <typename T>
    [[nodiscard]] T as() const {
      return load<T>(bytes.data());
    }
  };
  struct Flow {
    RecordChunk last;  // its state is kStateLost if some of the flow is missing
    std::vector<Buffer> parts;
  };

  // Throws Error.
  RecordFile(const std::string& file, const Buffer& contents, bool is_mapped = false);

  RecordHeader header;
  std::vector<Item> items;          // by ID, each of which is less than the file's size in words
  std::map<uint32_t, Flow> flows;   // by RecordChunk::thread
  std::map<uint32_t, bool> exited;  // by process
  std::vector<Problem> problems;

 private:
  bool add_items(Bytes bytes, uint32_t process, uint64_t most_id);
};

}  // namespace unspool::qemu
