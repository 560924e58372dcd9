#include "cli/request.h"

#include <absl/strings/str_join.h>

#include <algorithm>

#include "cli/options.h"
#include "unspool/option_text.h"
#include "unspool/protocols.h"

namespace unspool::cli {
namespace {

// A value that the library cannot parse is wrong usage.
template <typename Value>
Value parsed(Value (*parse)(const std::string&), const std::string& text) {
  try {
    return parse(text);
  } catch (const Error& error) {
    throw UsageError(error.problem().remedy);
  }
}

std::vector<Option> code_options(OpenOptions& open) {
  const auto take_elf = [&open](const std::string& text) {
    open.elfs.push_back(parsed(parse_image, text));
  };
  const auto take_raw = [&open](const std::string& text) {
    open.raws.push_back(parsed(parse_image, text));
    if (!open.raws.back().address)
      throw UsageError("say where the bytes were in memory, as in firmware.bin@0x8000000");
  };
  return {
      {"--elf", "FILE[@ADDRESS]", "An ELF file that ran, and where it was loaded; repeatable",
       take_elf, true},
      {"--raw", "FILE@ADDRESS", "A dump of memory, and its address; repeatable", take_raw, true},
      text_option("--symfs", "DIR", "Look for the files that the trace names under DIR",
                  open.symfs),
  };
}

void check_window(const Selection& selection) {
  if (!selection.instructions) return;
  if (selection.last) throw UsageError("give either --last, or --from and --to");
  if (selection.instructions->from >= selection.instructions->to)
    throw UsageError("that leaves no instruction; --to is the first that is left out");
}

std::vector<Option> selection_options(Selection& selection) {
  const auto number = [](const char* names, const char* help, std::optional<uint32_t>& target) {
    return number_option(names, help, 0, UINT32_MAX,
                         [&target](uint64_t value) { target = static_cast<uint32_t>(value); });
  };
  const auto task = [](const char* names, const char* help, std::optional<int32_t>& target) {
    return number_option(names, help, 0, INT32_MAX,
                         [&target](uint64_t value) { target = static_cast<int32_t>(value); });
  };
  const auto edge = [&selection](const char* names, const char* help,
                                 uint64_t InstructionSpan::* member) {
    return number_option(names, help, 0, UINT64_MAX, [&selection, member](uint64_t value) {
      if (!selection.instructions) selection.instructions = InstructionSpan{};
      (*selection.instructions).*member = value;
      check_window(selection);
    });
  };
  return {
      {"--buffer", "NAME", "Only this trace buffer",
       [&selection](const std::string& name) { selection.buffer = name; }},
      number("--trace-id", "Only this CoreSight trace ID (0x for hex)", selection.trace_id),
      number("--cpu", "Only this CPU", selection.cpu),
      task("--pid", "Only this process", selection.pid),
      task("--tid", "Only this thread", selection.tid),
      {"--time", "START,END", "Only this time, in seconds (in ticks, if their rate is unknown)",
       [&selection](const std::string& text) { selection.time = parsed(parse_time_span, text); }},
      number_option("--last", "Only the last N instructions", 1, UINT64_MAX,
                    [&selection](uint64_t count) {
                      selection.last = count;
                      check_window(selection);
                    }),
      edge("--from", "Only from instruction N on; the first is 0", &InstructionSpan::from),
      edge("--to", "Only up to instruction N, which is left out", &InstructionSpan::to),
  };
}

std::vector<Option> bare_options(OpenOptions& open) {
  const auto take_setting = [&open](const std::string& text) {
    const size_t equals = text.find('=');
    if (equals == 0 || equals == std::string::npos)
      throw UsageError("write NAME=VALUE, as in TRCCONFIGR=0x1001");
    open.settings[text.substr(0, equals)] = text.substr(equals + 1);
  };
  // The library checks the value, so the words are only for the help and for completion.
  const auto offering = [](Option option, const std::vector<std::string_view>& words) {
    option.choices.assign(words.begin(), words.end());
    option.help += ": " + absl::StrJoin(option.choices, ", ");
    return option;
  };
  return {
      offering(text_option("--protocol", "NAME", "What the bytes are", open.protocol),
               protocol_names()),
      offering(text_option("--framing", "NAME", "Their CoreSight framing, if it is misjudged",
                           open.framing),
               {"none", "memory", "tpiu", "dstream", "unsynced"}),
      {"--set", "NAME=VALUE", "A register or setting of the trace unit; repeatable", take_setting,
       true},
  };
}

}  // namespace

std::vector<Option> Request::options(std::vector<Option> own, Inputs inputs) {
  constexpr uint64_t kMaxThreads = 1024;
  const auto add = [&own](const char* group, std::vector<Option> more) {
    for (Option& option : more) {
      option.group = group;
      own.push_back(std::move(option));
    }
  };
  const auto take_input = [this](const std::string& text) {
    if (text.empty()) throw UsageError("the value is empty");
    if (text == "-" && (input == text || std::ranges::count(more_inputs, text) != 0))
      throw UsageError("standard input can be read only once");
    (input.empty() ? input : more_inputs.emplace_back()) = text;
  };
  add("Options",
      {{"INPUT", "PATH",
        "A trace file or directory, - for standard input, unix:PATH, "
        "tcp:HOST:PORT or listen:PATH",
        take_input, inputs == Inputs::kSeveral},
       text_option("-o,--output", "FILE", "Write the result here, not to standard output", output),
       number_option("-j,--jobs", "Decode on N threads; the default is one for each core", 1,
                     kMaxThreads,
                     [this](uint64_t count) { threads = static_cast<unsigned>(count); }),
       flag_option("--strict", "Fail, with status 3, if the trace has gaps", strict),
       choice_option("--color", "When to use colour", {"auto", "always", "never"},
                     [this](size_t index) { colour = static_cast<ColourChoice>(index); })});
  add("Code", code_options(open));
  add("Selection", selection_options(open.selection));
  add("Bare trace bytes", bare_options(open));
  return own;
}

}  // namespace unspool::cli
