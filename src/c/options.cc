#include "c/options.h"

#include <algorithm>

#include "c/session.h"
#include "unspool/option_text.h"
#include "unspool/text.h"

namespace unspool::c {
namespace {

struct Given {
  std::string name;
  std::string value;

  [[noreturn]] void refuse(const std::string& remedy) const {
    throw Misuse(printable("the option " + name + "=" + value + " is wrong; " + remedy));
  }

  [[nodiscard]] uint64_t number(uint64_t most = UINT64_MAX) const {
    const std::optional<uint64_t> parsed = parse_number(value);
    if (!parsed || *parsed > most) refuse("give a number up to " + std::to_string(most));
    return *parsed;
  }

  template <typename Value>
  [[nodiscard]] Value as(Value (*parse)(const std::string&)) const {
    try {
      return parse(value);
    } catch (const Error& error) {
      refuse(error.problem().remedy);
    }
  }
};

Given split(const std::string& text) {
  const size_t equals = std::min(text.find('='), text.size());
  const Given given{text.substr(0, equals), text.substr(std::min(equals + 1, text.size()))};
  if (given.name.empty() || given.value.empty()) given.refuse("write NAME=VALUE");
  return given;
}

bool take(const Given& given, Selection& selection) {
  const std::string& name = given.name;
  if (name == "buffer") {
    selection.buffer = given.value;
  } else if (name == "trace-id" || name == "cpu") {
    (name == "cpu" ? selection.cpu : selection.trace_id) =
        static_cast<uint32_t>(given.number(UINT32_MAX));
  } else if (name == "pid" || name == "tid") {
    (name == "pid" ? selection.pid : selection.tid) = static_cast<int32_t>(given.number(INT32_MAX));
  } else if (name == "from" || name == "to") {
    if (!selection.instructions) selection.instructions = InstructionSpan{};
    (name == "from" ? selection.instructions->from : selection.instructions->to) = given.number();
  } else if (name == "last") {
    selection.last = given.number();
    if (selection.last == 0U) given.refuse("give at least 1");
  } else if (name == "time") {
    selection.time = given.as(parse_time_span);
  } else {
    return false;
  }
  if (selection.last && selection.instructions) given.refuse("give either last, or from and to");
  return true;
}

bool take(const Given& given, OpenOptions& open) {
  const std::string& name = given.name;
  if (name == "elf" || name == "raw") {
    (name == "elf" ? open.elfs : open.raws).push_back(given.as(parse_image));
  } else if (name == "symfs") {
    open.symfs = given.value;
  } else if (name == "protocol") {
    open.protocol = given.value;
  } else if (name == "framing") {
    open.framing = given.value;
  } else if (name == "set") {
    const Given setting = split(given.value);
    open.settings[setting.name] = setting.value;
  } else {
    return take(given, open.selection);
  }
  return true;
}

bool take(const Given& given, ReadOptions& read) {
  constexpr uint64_t kMaxThreads = 1024;
  if (given.name == "jobs") {
    read.threads = static_cast<unsigned>(given.number(kMaxThreads));
  } else if (given.name == "timestamps") {
    read.time = given.number(1) != 0;
  } else if (given.name == "packets") {
    read.packets = given.number(1) != 0;
  } else {
    return false;
  }
  return true;
}

}  // namespace

void parse_options(const char* const* options, OpenOptions* open, ReadOptions* read,
                   bool* counting) {
  for (; options != nullptr && *options != nullptr; ++options) {
    const Given given = split(*options);
    if ((open != nullptr && take(given, *open)) || (read != nullptr && take(given, *read)))
      continue;
    if (counting == nullptr || given.name != "counting")
      given.refuse("this call has none of that name, and unspool.h lists those it has");
    *counting = given.number(1) != 0;
  }
}

}  // namespace unspool::c
