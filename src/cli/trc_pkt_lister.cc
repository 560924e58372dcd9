// Its flags are long ones with one dash, and an unknown one is only a warning, so the usual parser
// does not serve.
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <optional>

#include "cli/compat.h"
#include "cli/destination.h"
#include "cli/inputs.h"
#include "cli/log_file.h"
#include "cli/options.h"
#include "cli/terminal.h"
#include "unspool/capture.h"
#include "unspool/lister.h"
#include "unspool/text.h"

namespace unspool::cli {
namespace {

// As strtoul reads it, octal included.
uint32_t trace_id(const std::string& text) {
  char* end = nullptr;
  const unsigned long id = std::strtoul(text.c_str(), &end, 0);
  if (text.empty() || *end != '\0' || id > 0x7f)
    throw UsageError("-id " + text + ": a trace ID is a number up to 0x7f");
  return static_cast<uint32_t>(id);
}

class Lister {
 public:
  Status run(ToolArguments arguments) {
    const std::vector<Option> known = options();
    std::string warnings;
    for (size_t i = 0; i < arguments.size(); ++i) {
      const auto option = std::ranges::find(known, arguments[i], &Option::names);
      if (option == known.end()) {
        warnings += "Trace Packet Lister : Warning: Ignored unknown option " +
                    printable(arguments[i]) + ".\n";
      } else if (option->value.empty()) {
        option->take({});
      } else if (++i < arguments.size()) {
        option->take(arguments[i]);
      } else {
        throw UsageError(option->names + " needs a " + option->value + " after it");
      }
    }
    if (help_) return write_help(known);

    if (!to_stdout_ && !to_stderr_ && !to_file_) to_stdout_ = to_file_ = true;
    if (to_file_ && !mute_) refuse_snapshot_file_as_log();
    listing_.packets = !decode_only_;
    listing_.packet_bytes |= listing_.elements;
    listing_.elapsed_time = !no_time_;
    listing_.warn = [](const Problem& problem) { say("warning: " + problem.message()); };

    Sink sink([this](std::string_view bytes) { log(bytes); });
    sink.write(
        "Trace Packet Lister: CS Decode library testing\n"
        "-----------------------------------------------\n\n"
        "** Library Version : unspool " UNSPOOL_VERSION
        "\n\nTest Command Line:-\ntrc_pkt_lister   ");
    for (const std::string& argument : arguments) sink.write(printable(argument) + "  ");
    sink.write(fmt::format("\n\n{}Trace Packet Lister : reading snapshot from path {}\n", warnings,
                           printable(listing_.snapshot)));
    write_lister_listing(listing_, sink);
    sink.flush();
    if (file_) with_file([this] { file_->commit(); });
    return Status::kDone;
  }

 private:
  std::vector<Option> options() {
    const auto action = [](std::string name, std::string help, std::function<void()> act) {
      return Option{std::move(name), "", std::move(help),
                    [run = std::move(act)](const std::string&) { run(); }};
    };
    const auto ignored = [](std::string name, std::string value, std::string why) {
      return Option{std::move(name), std::move(value), std::move(why), [](const std::string&) {}};
    };
    const std::string always = "This check is always on";
    const std::string unused = "Accepted, with no effect";
    return {
        text_option("-ss_dir", "DIR", "The snapshot; the default is .", listing_.snapshot),
        text_option("-src_name", "NAME", "The buffer; the default is the first", listing_.buffer),
        flag_option("-multi_session", "Every buffer, one after the other", listing_.all_buffers),
        {"-id", "NUMBER", "Only this trace ID; repeatable",
         [this](const std::string& text) { listing_.ids.insert(trace_id(text)); }},
        action("-dstream_format", "The frames are in a DSTREAM probe's blocks",
               [this] { listing_.framing = "dstream"; }),
        action("-tpiu", "The frames came from a trace port", [this] { choose_port(); }),
        action("-tpiu_hsync", "The same", [this] { choose_port(); }),
        flag_option("-decode", "Packets, and what they mean", listing_.elements),
        action("-decode_only", "Only what they mean",
               [this] { listing_.elements = decode_only_ = true; }),
        flag_option("-pkt_mon", "Show each packet's bytes", listing_.packet_bytes),
        flag_option("-o_raw_packed", "Show each frame", listing_.packed_frames),
        flag_option("-o_raw_unpacked", "Show each frame's bytes by trace ID",
                    listing_.unpacked_frames),
        flag_option("-src_addr_n", "ETE: end a range at each branch that a source address passed",
                    listing_.split_source_ranges),
        flag_option("-stats", "Count bytes and bad packets", listing_.statistics),
        flag_option("-halt_err", "Stop at a bad packet or a wrong image", listing_.halt_on_error),
        flag_option("-no_time_print", "Leave out how long it took", no_time_),
        flag_option("-profile", "Decode, and write nothing", mute_),
        flag_option("-logstdout", "Write to standard output", to_stdout_),
        flag_option("-logstderr", "Write to standard error", to_stderr_),
        flag_option("-logfile", "Append to trc_pkt_lister.ppl", to_file_),
        {"-logfilename", "FILE", "Append to this file",
         [this](const std::string& name) {
           file_name_ = name;
           to_file_ = true;
         }},
        ignored("-aa64_opcode_chk", "", always),
        ignored("-direct_br_cond", "", always),
        ignored("-strict_br_cond", "", always),
        ignored("-range_cont", "", always),
        ignored("-ss_verbose", "", unused),
        ignored("-test_waits", "NUMBER", unused),
        ignored("-macc_cache_disable", "", unused),
        ignored("-macc_cache_p_size", "NUMBER", unused),
        ignored("-macc_cache_p_num", "NUMBER", unused),
        flag_option("-help", "Show this", help_),
        flag_option("--help", "", help_),
        flag_option("-h", "", help_),
    };
  }

  void choose_port() {
    if (listing_.framing.empty()) listing_.framing = "tpiu";
  }

  Status write_help(const std::vector<Option>& known) {
    stdout_.write("Lists an Arm debug snapshot as OpenCSD's trc_pkt_lister does.\n\n" +
                  list_options(known) +
                  "\nWith no -log flag it writes to standard output and to the file.\n");
    return Status::kDone;
  }

  void refuse_snapshot_file_as_log() const {
    if (std::error_code ignored; !std::filesystem::exists(file_name_, ignored)) return;
    try {
      const Capture capture = Capture::open(listing_.snapshot);
      refuse_input_as_output(file_name_, capture.files(), "-logfilename");
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): listing it will say what is wrong
    }
  }

  void log(std::string_view bytes) {
    if (mute_) return;
    if (to_stdout_) stdout_.write(bytes);
    if (to_stderr_) write_to_stderr(bytes);
    if (to_file_) with_file([&] { (file_ ? *file_ : file_.emplace(file_name_)).write(bytes); });
  }

  // If the listing goes elsewhere too, it can do without the file.
  void with_file(const std::function<void()>& step) {
    try {
      step();
    } catch (const Error& error) {
      if (!to_stdout_ && !to_stderr_) throw;
      say("warning: " + error.problem().message());
      to_file_ = false;
      file_.reset();
    }
  }

  ListerOptions listing_;
  bool decode_only_ = false;
  bool no_time_ = false;
  bool mute_ = false;
  bool help_ = false;
  bool to_stdout_ = false;
  bool to_stderr_ = false;
  bool to_file_ = false;
  std::string file_name_ = "trc_pkt_lister.ppl";
  std::optional<LogFile> file_;
  Destination stdout_{""};
};

}  // namespace

Status run_trc_pkt_lister(ToolArguments arguments) { return Lister().run(arguments); }

}  // namespace unspool::cli
