#include "capture/btrace/documents.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>
#include <fmt/core.h>

#include <algorithm>
#include <pugixml.hpp>

#include "protocol/pt/pt.h"
#include "unspool/error.h"
#include "unspool/text.h"

namespace unspool::btrace {
namespace {

// The parsed form takes about five times as much memory.
constexpr uint64_t kMaxSize = uint64_t{1} << 30;
constexpr const char* kSaveAgain = "save the whole reply to qXfer:btrace:read, as it was sent";

class Reader {
 public:
  Reader(Bytes xml, const std::string& file) : xml_(xml), file_(file) {}

  std::vector<Document> read() {
    // As a fragment it may have several roots, and text such as a log's between them.
    pugi::xml_document tree;
    const pugi::xml_parse_result result =
        tree.load_buffer(xml_.data(), xml_.size(), pugi::parse_default | pugi::parse_fragment);
    counts_lines_ = result.encoding == pugi::encoding_utf8;
    if (!result) {
      throw Error({place(result.offset),
                   "is not well-formed XML: " + absl::AsciiStrToLower(result.description()),
                   kSaveAgain});
    }
    std::vector<Document> documents;
    for (const pugi::xml_node root : tree.children()) {
      if (is(root, "btrace")) {
        documents.push_back(document(root));
      } else if (root.type() == pugi::node_element && !is(root, "btrace-conf")) {
        refuse(root, fmt::format("<{}> is outside any <btrace>", root.name()));
      }
    }
    return documents;
  }

 private:
  static bool is(pugi::xml_node node, std::string_view name) { return node.name() == name; }

  // Places are asked for in the file's order.
  std::string place(ptrdiff_t offset) {
    if (!counts_lines_) return file_;
    const size_t end = std::clamp<size_t>(std::max<ptrdiff_t>(offset, 0), counted_, xml_.size());
    line_ += std::ranges::count(xml_.subspan(counted_, end - counted_), '\n');
    counted_ = end;
    return fmt::format("{}:{}", file_, line_);
  }

  [[noreturn]] void refuse(pugi::xml_node node, std::string cause) {
    throw Error({place(node.offset_debug()), std::move(cause), kSaveAgain});
  }

  uint64_t number(pugi::xml_node node, const char* name) {
    const pugi::xml_attribute attribute = node.attribute(name);
    if (!attribute) refuse(node, fmt::format("<{}> has no {}", node.name(), name));
    const std::optional<uint64_t> value = parse_number(attribute.value());
    if (!value) {
      refuse(node, fmt::format("{} is \"{:.40}\", which is neither decimal nor hex after 0x", name,
                               attribute.value()));
    }
    return *value;
  }

  Document document(pugi::xml_node root) {
    Document result{place(root.offset_debug())};
    const std::string_view version = root.attribute("version").as_string("1.0");
    if (version != "1.0") {
      throw Error({result.place, fmt::format("is btrace version \"{:.40}\"", version),
                   "only version 1.0 can be read"});
    }
    for (const pugi::xml_node child : root.children()) {
      if (is(child, "block")) {
        result.blocks.push_back({number(child, "begin"), number(child, "end")});
      } else if (is(child, "pt")) {
        add_pt(child, result);
      } else if (child.type() == pugi::node_element) {
        refuse(child, fmt::format("<{}> is neither <block> nor <pt>", child.name()));
      }
      if (!result.blocks.empty() && !result.pt.empty())
        refuse(child, "one <btrace> has both BTS blocks and Intel PT");
    }
    std::ranges::reverse(result.blocks);
    return result;
  }

  void add_pt(pugi::xml_node node, Document& result) {
    for (const pugi::xml_node child : node.children()) {
      if (is(child, "raw")) {
        add_raw(child, result.pt);
      } else if (is(child, "pt-config")) {
        const pugi::xml_node cpu = child.child("cpu");
        if (!cpu || pt::is_unknown_vendor(cpu.attribute("vendor").value())) continue;
        result.cpu =
            pt::cpu_setting(number(cpu, "family"), number(cpu, "model"), number(cpu, "stepping"));
      } else if (child.type() == pugi::node_element) {
        refuse(child, fmt::format("<{}> is neither <pt-config> nor <raw>", child.name()));
      }
    }
  }

  void add_raw(pugi::xml_node raw, std::vector<uint8_t>& trace) {
    std::string digits;
    for (const pugi::xml_node text : raw.children()) digits += text.value();
    // GDB's `maint packet` and its remote log show a newline so.
    digits = absl::StrReplaceAll(digits, {{"\\x0a", ""}, {"\\n", ""}});
    std::erase_if(digits, absl::ascii_isspace);
    if (!std::ranges::all_of(digits, absl::ascii_isxdigit))
      refuse(raw, "<raw> has something else than hex digits");
    if (digits.size() % 2 != 0) refuse(raw, "<raw> has an odd number of hex digits");
    const std::string bytes = absl::HexStringToBytes(digits);
    trace.insert(trace.end(), bytes.begin(), bytes.end());
  }

  Bytes xml_;
  const std::string& file_;
  bool counts_lines_ = false;  // offsets are of the text once it has been converted to UTF-8
  size_t counted_ = 0;
  uint64_t line_ = 1;
};

}  // namespace

std::vector<Document> read_documents(Bytes xml, const std::string& file) {
  if (xml.size() > kMaxSize)
    throw Error({file, "is btrace XML of over 1 GiB", "split it between two reads"});
  // Each costs 64 bytes in the tree, and the shortest <block> has 26 of its own.
  if (static_cast<uint64_t>(std::ranges::count(xml, '<')) > (1U << 20) + xml.size() / 16)
    throw Error({file, "has more tags than btrace XML of its size can have", kSaveAgain});
  return Reader(xml, file).read();
}

}  // namespace unspool::btrace
