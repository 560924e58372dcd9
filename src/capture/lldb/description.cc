#include "capture/lldb/description.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/plain_text.h"
#include "protocol/pt/pt.h"
#include "unspool/error.h"
#include "unspool/text.h"

namespace unspool::lldb {
namespace {

using Json = nlohmann::json;

constexpr size_t kMaxSize = 16 << 20;
constexpr uint64_t kDefaultKernelAddress = 0xffffffff81000000;
constexpr const char* kSeeSchema = "compare it with what `trace schema intel-pt` prints in LLDB";

// A JSON object, and the way to it for messages.
class Object {
 public:
  Object(const Json& json, const std::string& file, std::string way)
      : json_(json), file_(file), way_(std::move(way)) {}

  [[nodiscard]] bool has(const char* key) const { return find(key) != nullptr; }

  [[nodiscard]] std::string text(const char* key) const {
    if (!at(key).is_string()) refuse(key, "is not a string");
    return at(key).get<std::string>();
  }
  [[nodiscard]] std::string text_if_any(const char* key) const { return has(key) ? text(key) : ""; }
  // One inside the bundle, which may have been saved on Windows.
  [[nodiscard]] std::string path(const char* key) const {
    std::string result = text(key);
    std::ranges::replace(result, '\\', '/');
    return result;
  }
  [[nodiscard]] std::string path_if_any(const char* key) const { return has(key) ? path(key) : ""; }

  // One that may not fit a double can be written as a string.
  [[nodiscard]] uint64_t number(const char* key, uint64_t most = UINT64_MAX) const {
    std::optional<uint64_t> value;
    if (at(key).is_number_unsigned()) value = at(key).get<uint64_t>();
    if (at(key).is_string()) value = parse_number(text(key));
    if (!value || *value > most)
      refuse(key, fmt::format("is not a whole number from 0 to {}", most));
    return *value;
  }
  [[nodiscard]] int32_t id(const char* key) const {
    return static_cast<int32_t>(number(key, INT32_MAX));
  }

  [[nodiscard]] Object object(const char* key) const {
    if (!at(key).is_object()) refuse(key, "is not an object");
    return {at(key), file_, way_ + key + "."};
  }

  // None, if the key is absent.
  [[nodiscard]] std::vector<Object> objects(const char* key) const {
    std::vector<Object> items;
    if (!has(key)) return items;
    if (!at(key).is_array()) refuse(key, "is not an array");
    for (const Json& item : at(key)) {
      if (!item.is_object()) refuse(key, "has an item that is not an object");
      items.emplace_back(item, file_, fmt::format("{}{}[{}].", way_, key, items.size()));
    }
    return items;
  }

  [[noreturn]] void refuse(const char* key, std::string_view why) const {
    throw Error({file_, fmt::format("{}{} {}", way_, key, why), kSeeSchema});
  }

 private:
  // In any letter case. LLDB writes null for what it does not have.
  [[nodiscard]] const Json* find(const char* key) const {
    if (!json_.is_object()) return nullptr;
    for (auto item = json_.begin(); item != json_.end(); ++item)
      if (absl::EqualsIgnoreCase(item.key(), key) && !item->is_null()) return &*item;
    return nullptr;
  }
  [[nodiscard]] const Json& at(const char* key) const {
    const Json* value = find(key);
    if (value == nullptr) refuse(key, "is missing");
    return *value;
  }

  const Json& json_;
  const std::string& file_;
  std::string way_;
};

Module read_module(const Object& module) {
  std::string uuid = absl::AsciiStrToLower(module.text_if_any("uuid"));
  std::erase(uuid, '-');
  if (!std::ranges::all_of(uuid, absl::ascii_isxdigit)) module.refuse("uuid", "is not hex");
  // For a file with no build ID, LLDB gives a checksum of four bytes.
  if (uuid.size() <= 8) uuid.clear();
  return {module.text("systemPath"), module.path_if_any("file"), module.number("loadAddress"),
          uuid};
}

Process read_process(const Object& process) {
  Process result{process.id("pid")};
  for (const Object& thread : process.objects("threads"))
    result.threads.push_back({thread.id("tid"), thread.path_if_any("iptTrace")});
  for (const Object& module : process.objects("modules"))
    result.modules.push_back(read_module(module));
  return result;
}

Json parse(const Buffer& saved, const std::string& file) {
  if (saved.size() > kMaxSize) throw Error({file, "is over 16 MiB", kSeeSchema});
  const Buffer text = as_utf8(saved);
  const Bytes json = text.bytes();
  if (as_text(json).find('\0') != std::string_view::npos)
    throw Error({file, "is UTF-16 with no byte order mark, or is not text", "save it as UTF-8"});
  const auto check_depth = [&file](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
    constexpr int kMaxDepth = 64;
    if (depth > kMaxDepth) throw Error({file, "is nested more than 64 deep", kSeeSchema});
    return true;
  };
  try {
    return Json::parse(json.begin(), json.end(), check_depth, true, /*ignore_comments=*/true);
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();
    throw Error({file, fmt::format("is not JSON: {:.300}", what.substr(what.find(' ') + 1)),
                 "mend it, or save the bundle again"});
  }
}

}  // namespace

Description read_description(const Buffer& json, const std::string& file) {
  const Json parsed = parse(json, file);
  const Object top(parsed, file, "");
  if (!absl::EqualsIgnoreCase(top.text("type"), "intel-pt"))
    top.refuse("type", "is not \"intel-pt\"");

  Description result;
  if (top.has("cpuInfo")) {
    const Object cpu = top.object("cpuInfo");
    if (!pt::is_unknown_vendor(cpu.text_if_any("vendor")) &&
        (cpu.has("family") || cpu.has("model"))) {
      result.cpu =
          pt::cpu_setting(cpu.number("family", UINT16_MAX), cpu.number("model", UINT16_MAX),
                          cpu.number("stepping", UINT16_MAX));
    }
  }
  for (const Object& process : top.objects("processes"))
    result.processes.push_back(read_process(process));
  for (const Object& cpu : top.objects("cpus"))
    result.cpus.push_back(
        {cpu.id("id"), cpu.path("iptTrace"), cpu.path_if_any("contextSwitchTrace")});
  // Without it, nothing says whose code a CPU ran.
  if (top.has("tscPerfZeroConversion") || (!result.cpus.empty() && !result.processes.empty())) {
    const Object clock = top.object("tscPerfZeroConversion");
    result.clock = {clock.number("timeShift", 63), clock.number("timeMult", UINT32_MAX),
                    clock.number("timeZero")};
  }
  if (top.has("kernel")) {
    const Object kernel = top.object("kernel");
    result.kernel = {
        kernel.path("file"), kernel.path("file"),
        kernel.has("loadAddress") ? kernel.number("loadAddress") : kDefaultKernelAddress};
  }
  return result;
}

}  // namespace unspool::lldb
