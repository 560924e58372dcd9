#include "capture/qemu/qemu.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <fmt/core.h>

#include <algorithm>

#include "base/plain_text.h"
#include "capture/configure.h"
#include "capture/live/listener.h"
#include "capture/qemu/forms.h"
#include "capture/qemu/guest.h"
#include "capture/qemu/record_file.h"
#include "protocol/etrace/hex_list.h"
#include "protocol/etrace/simpletrace.h"
#include "protocol/settings.h"

namespace unspool::qemu {
namespace {

// Only so much says whether a file is one of the texts.
constexpr uint64_t kHeadOfText = 128 << 10;

bool starts_as_log(const Buffer& trace) {
  return is_log(as_text(as_utf8(trace.part(0, kHeadOfText)).bytes()));
}

bool starts_as_hex_list(const Buffer& trace) {
  return etrace::is_hex_list(as_text(as_utf8(trace.part(0, kHeadOfText)).bytes()));
}

void read_one_etrace(const Input& input, const OpenOptions& options, CaptureData& capture) {
  read_etrace(input.path, {&input.contents, 1}, options, capture);
}

void read_simpletrace(const Input& input, const OpenOptions& options, CaptureData& capture) {
  constexpr size_t kSkipped = etrace::kSimpletraceHeader;
  const std::string file = input.path;
  const Buffer& trace = input.contents;
  const auto guest = std::make_shared<etrace::Guest>(describe_guest(file, options, capture.code));
  Source& source = add_source(file, "qemu-simple", trace.size(), std::nullopt, capture);
  source.info.ticks_per_second = 1'000'000'000;
  source.recordings = {{std::make_shared<PlainStream>(trace.part(kSkipped), kSkipped),
                        etrace::make_simpletrace_protocol(guest, trace.bytes(), file)}};
  capture.kind = "QEMU simpletrace";
  note_whole_blocks(capture);
}

void read_hex_list(const Input& input, const OpenOptions& options, CaptureData& capture) {
  const std::string file = input.path;
  const std::string name =
      options.protocol.empty() ? "ascii-hex" : absl::AsciiStrToLower(options.protocol);
  const Buffer text = as_utf8(input.contents);
  const auto guest = std::make_shared<etrace::Guest>(describe_guest(file, options, capture.code));
  add_source(file, name, text.size(), std::nullopt, capture).recordings = {
      {std::make_shared<PlainStream>(text),
       etrace::make_hex_protocol(guest, etrace::hex_format(name).value_or(etrace::HexFormat{}))}};
  capture.kind = "list of addresses";
}

struct Form {
  std::string_view name;  // as in the protocols' registry
  bool (*starts)(const Buffer& trace);
  void (*read)(const Input& input, const OpenOptions& options, CaptureData& capture);
};

// Those with a magic number come first.
constexpr Form kForms[] = {
    {"record", [](const Buffer& trace) { return is_record_file(trace.bytes()); }, read_record},
    {"etrace", [](const Buffer& trace) { return is_etrace(trace.bytes()); }, read_one_etrace},
    {"qemu-simple", [](const Buffer& trace) { return etrace::is_simpletrace(trace.bytes()); },
     read_simpletrace},
    {"qemu-log", starts_as_log, read_log},
    {"ascii-hex", starts_as_hex_list, read_hex_list},
};

// Both give null if it is none.
const Form* form_named(std::string_view name) {
  std::string lower = absl::AsciiStrToLower(std::string(name));
  if (etrace::hex_format(lower)) lower = "ascii-hex";
  const Form* found = std::ranges::find(kForms, lower, &Form::name);
  return found != std::end(kForms) ? found : nullptr;
}

const Form* form_of(const Input& input, const OpenOptions& options) {
  if (input.is_directory) return nullptr;
  if (!options.protocol.empty()) return form_named(options.protocol);
  for (const Form& form : kForms)
    if (form.starts(input.contents)) return &form;
  return nullptr;
}

}  // namespace

bool is_protocol(std::string_view name) { return form_named(name) != nullptr; }

bool recognises(const Input& input, const OpenOptions& options) {
  return form_of(input, options) != nullptr;
}

void read(const Input& input, const OpenOptions& options, CaptureData& capture) {
  form_of(input, options)->read(input, options, capture);
}

void listen(const std::string& name, const OpenOptions& options, CaptureData& capture) {
  constexpr uint64_t kMaxRuns = 10'000;
  // A typing mistake should not wait for the runs.
  const Settings settings = with_user_settings(Settings(name), options);
  OpenOptions rest = options;
  std::erase_if(rest.settings, [](const auto& each) {
    return absl::EqualsIgnoreCase(each.first, "RUNS") ||
           absl::EqualsIgnoreCase(each.first, "CONNECT");
  });
  const uint64_t most = settings.number("RUNS").value_or(kMaxRuns);
  if (most == 0 || most > kMaxRuns)
    throw Error({name, fmt::format("RUNS is {}", most), fmt::format("give 1 to {}", kMaxRuns)});
  if (!options.protocol.empty() && !absl::EqualsIgnoreCase(options.protocol, "etrace"))
    throw Error({name, "only an etrace can be listened for", "leave --protocol out"});
  const bool connects = settings.number("CONNECT").value_or(0) != 0;
  static_cast<void>(describe_guest(name, options, capture.code, settings));

  std::vector<Buffer> runs =
      live::receive_runs(name, most, connects, options.stop, capture.problems);
  const size_t others =
      std::erase_if(runs, [](const Buffer& run) { return !is_etrace(run.bytes()); });
  const std::string remedy = "run QEMU with -etrace unix:" + name.substr(live::kListen.size());
  if (runs.empty()) throw Error({name, "no etrace was sent", remedy});
  if (others != 0) {
    capture.problems.push_back(
        {name, fmt::format("what {} of the senders sent is no etrace, and is left out", others),
         remedy});
  }
  read_etrace(name, runs, rest, capture);
}

Source& add_source(const std::string& file, const std::string& protocol, uint64_t size,
                   std::optional<uint32_t> cpu, CaptureData& capture) {
  capture.offsets_follow_time = true;
  return capture.sources.emplace_back(
      Source{.info = {.name = cpu ? fmt::format("cpu{}", *cpu) : protocol,
                      .protocol = protocol,
                      .buffer = std::filesystem::path(file).filename(),
                      .file = file,
                      .cpu = cpu},
             .buffer_bytes = size});
}

void note_chaining(const std::string& file, CaptureData& capture) {
  for (Source& source : capture.sources) source.info.details.emplace_back("chained", "yes");
  capture.problems.push_back(
      {file, "was recorded while QEMU chained its blocks, so it does not say what ran",
       "record it again with -d nochain"});
}

void note_whole_blocks(CaptureData& capture) {
  for (Source& source : capture.sources) source.info.details.emplace_back("whole blocks", "yes");
}

void refuse_cpus(const std::string& file) {
  throw Error({file, fmt::format("has more than {} CPUs", kMaxCpus), "check that it is undamaged"});
}

}  // namespace unspool::qemu
