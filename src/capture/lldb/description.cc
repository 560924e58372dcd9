#include "capture/lldb/description.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <nlohmann/json.hpp>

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
  Object(const Json& json, const std::string& file, std::string path)
      : json_(json), file_(file), path_(std::move(path)) {}

  // LLDB writes null for what it does not have.
  [[nodiscard]] bool has(const char* key) const {
    return json_.contains(key) && !json_[key].is_null();
  }

  [[nodiscard]] std::string text(const char* key) const {
    if (!at(key).is_string()) refuse(key, "is not a string");
    return at(key).get<std::string>();
  }
  [[nodiscard]] std::string text_if_any(const char* key) const { return has(key) ? text(key) : ""; }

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
    return {at(key), file_, path_ + key + "."};
  }

  // None, if the key is absent.
  [[nodiscard]] std::vector<Object> objects(const char* key) const {
    std::vector<Object> items;
    if (!has(key)) return items;
    if (!at(key).is_array()) refuse(key, "is not an array");
    for (const Json& item : at(key)) {
      if (!item.is_object()) refuse(key, "has an item that is not an object");
      items.emplace_back(item, file_, fmt::format("{}{}[{}].", path_, key, items.size()));
    }
    return items;
  }

  [[noreturn]] void refuse(const char* key, std::string_view why) const {
    throw Error({file_, fmt::format("{}{} {}", path_, key, why), kSeeSchema});
  }

 private:
  [[nodiscard]] const Json& at(const char* key) const {
    if (!has(key)) refuse(key, "is missing");
    return json_[key];
  }

  const Json& json_;
  const std::string& file_;
  std::string path_;
};

Module read_module(const Object& module) {
  std::string uuid = absl::AsciiStrToLower(module.text_if_any("uuid"));
  std::erase(uuid, '-');
  if (!std::ranges::all_of(uuid, absl::ascii_isxdigit)) module.refuse("uuid", "is not hex");
  // For a file with no build ID, LLDB gives a checksum of four bytes.
  if (uuid.size() <= 8) uuid.clear();
  return {module.text("systemPath"), module.text_if_any("file"), module.number("loadAddress"),
          uuid};
}

Process read_process(const Object& process) {
  Process result{process.id("pid")};
  for (const Object& thread : process.objects("threads"))
    result.threads.push_back({thread.id("tid"), thread.text_if_any("iptTrace")});
  for (const Object& module : process.objects("modules"))
    result.modules.push_back(read_module(module));
  return result;
}

Json parse(Bytes json, const std::string& file) {
  if (json.size() > kMaxSize) throw Error({file, "is over 16 MiB", kSeeSchema});
  if (as_text(json).find('\0') != std::string_view::npos)
    throw Error({file, "is UTF-16, or is not text at all", "save it as UTF-8"});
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

Description read_description(Bytes json, const std::string& file) {
  const Json parsed = parse(json, file);
  const Object top(parsed, file, "");
  if (top.text("type") != "intel-pt") top.refuse("type", "is not \"intel-pt\"");

  Description result;
  const std::string vendor = top.has("cpuInfo") ? top.object("cpuInfo").text_if_any("vendor") : "";
  if (absl::AsciiStrToLower(absl::StripAsciiWhitespace(vendor)) == "genuineintel") {
    const Object cpu = top.object("cpuInfo");
    result.cpu =
        fmt::format("{}/{}/{}", cpu.number("family"), cpu.number("model"), cpu.number("stepping"));
  }
  for (const Object& process : top.objects("processes"))
    result.processes.push_back(read_process(process));
  for (const Object& cpu : top.objects("cpus"))
    result.cpus.push_back(
        {cpu.id("id"), cpu.text("iptTrace"), cpu.text_if_any("contextSwitchTrace")});
  // Without it, nothing says whose code a CPU ran.
  if (top.has("tscPerfZeroConversion") || (!result.cpus.empty() && !result.processes.empty())) {
    const Object clock = top.object("tscPerfZeroConversion");
    result.clock = {clock.number("timeShift", 63), clock.number("timeMult", UINT32_MAX),
                    clock.number("timeZero")};
  }
  if (top.has("kernel")) {
    const Object kernel = top.object("kernel");
    result.kernel = {
        kernel.text("file"), kernel.text("file"),
        kernel.has("loadAddress") ? kernel.number("loadAddress") : kDefaultKernelAddress};
  }
  return result;
}

}  // namespace unspool::lldb
