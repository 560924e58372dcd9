// Its command line is getopt's, where a long flag may be cut short, so that is the parser here.
#include "unspool/qemu_etrace.h"

#include <fmt/core.h>
#include <getopt.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <optional>

#include "cli/argv.h"
#include "cli/compat.h"
#include "cli/inputs.h"
#include "cli/interrupt.h"
#include "cli/job.h"
#include "cli/options.h"
#include "unspool/coverage_checks.h"

namespace unspool::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kUnix = "unix:";
constexpr std::string_view kInputFormats[] = {
    "etrace",         "qemu-simple",    "qemu-log",       "ascii-hex",      "ascii-hex-le16",
    "ascii-hex-le32", "ascii-hex-le64", "ascii-hex-be16", "ascii-hex-be32", "ascii-hex-be64"};

// Option::names is "-t,--trace" or "--help".
void parse(const std::vector<Option>& options, ToolArguments arguments) {
  constexpr int kFirstLong = 256;
  std::string letters = ":";
  std::vector<option> table;
  for (const Option& each : options) {
    const bool has_letter = each.names[1] != '-';
    if (has_letter) letters += each.names.substr(1, 1) + (each.value.empty() ? "" : ":");
    table.push_back({&each.names[each.names.find("--") + 2],
                     each.value.empty() ? no_argument : required_argument, nullptr,
                     has_letter ? each.names[1] : kFirstLong + static_cast<int>(table.size())});
  }
  table.push_back({});

  std::vector<std::string> words = {"qemu-etrace"};
  words.insert(words.end(), arguments.begin(), arguments.end());
  std::vector<char*> argv = argv_of(words);
  const int argc = static_cast<int>(words.size());
  for (int code = 0;
       (code = getopt_long(argc, argv.data(), letters.c_str(), table.data(), nullptr)) != -1;) {
    const auto found = std::ranges::find(table, code, &option::val);
    if (found == table.end())
      throw UsageError(argv[optind - 1] +
                       std::string(code == ':' ? " needs a value"
                                               : " is not a flag of qemu-etrace, or is ambiguous"));
    try {
      options[found - table.begin()].take(optarg != nullptr ? optarg : "");
    } catch (const UsageError& error) {
      throw UsageError(fmt::format("--{} {}: {}", found->name, optarg, error.what()));
    }
  }
  if (optind < argc)
    throw UsageError(argv[optind] + std::string(" follows no flag; give the trace with --trace"));
}

class QemuEtrace {
 public:
  Status run(ToolArguments arguments) {
    const std::vector<Option> known = options();
    parse(known, arguments);
    if (help_) return write_help(known);
    check();
    if (!elf_.empty()) request_.open.elfs = {{elf_}};
    CoverageOptions options{.named_images = {elf_}, .source_only = needs_lines()};
    if (!excludes_.empty()) options.excludes = SourcePattern::read(excludes_);
    const bool listed = lists();
    if (listed && request_.output.starts_with(kUnix))
      socket_.emplace(request_.output, qemu_etrace::open_socket(request_.output));
    if (!listed || socket_) request_.output = "/dev/null";
    if (request_.input.starts_with(kUnix) && request_.open.protocol == "etrace") {
      request_.input.replace(0, kUnix.size(), "listen:");
      request_.open.settings["CONNECT"] = "1";
      if (!server_) request_.open.settings["RUNS"] = "1";
    }

    if (coverage_ != "none") catch_interrupts();
    Job job(request_, listed && copies());
    const Capture& capture = job.capture();
    if (coverage_ != "none") refuse_chained(capture, request_.input);
    Account account;
    if (listed || coverage_ == "none") account = list(job);
    if (coverage_ == "none") return finish(job, account);

    const Counts counts = capture.count({.time = false});
    if (counts.ranges.empty()) return job.give_up(counts.account, "instructions");
    CoverageCollector collector(options);
    collector.add(capture, counts);
    const Coverage coverage = collector.coverage();
    warn_of(coverage.problems);
    warn_of(check_coverage(coverage, request_.input, needs_lines()));
    write_coverage(capture, coverage);
    const Status status = finish(job, counts.account);
    if (coverage.gaps.any()) say(describe(coverage.gaps));
    return status;
  }

 private:
  std::vector<Option> options() {
    const auto choice = [](std::string names, const std::string& help,
                           const std::vector<std::string_view>& choices, std::string& target) {
      target = choices[0];
      return choice_option(std::move(names), help, choices,
                           [choices, &target](size_t index) { target = choices[index]; });
    };
    // For where some of qemu-etrace's choices are known only to be refused, or to mean the default.
    const auto with_help = [](Option option, std::string help) {
      option.help = std::move(help);
      return option;
    };
    const auto ignored = [](std::string names) {
      return Option{std::move(names), "PATH", "Accepted; no other program is run",
                    [](const std::string&) {}};
    };
    const auto text = [](std::string names, std::string value, std::string help,
                         std::string& target) {
      return Option{std::move(names), std::move(value), std::move(help),
                    [&target](const std::string& given) { target = given; }};
    };
    const std::vector<std::string_view> inputs(std::begin(kInputFormats), std::end(kInputFormats));
    std::vector<std::string_view> outputs = {"human", "none", "vcd"};
    outputs.insert(outputs.end(), inputs.begin(), inputs.end());
    return {
        text("-t,--trace", "INPUT", "A file, - or unix:PATH", request_.input),
        choice("--trace-in-format", "Its form", inputs, request_.open.protocol),
        text("-o,--trace-output", "OUTPUT", "A file, - (the default), unix:PATH or none",
             request_.output),
        with_help(choice("--trace-out-format", "", outputs, listing_),
                  "The listing's form: human (the default), etrace, none"),
        text("-e,--elf", "FILE", "The program, for symbols and lines", elf_),
        with_help(choice("--coverage-format", "",
                         {"none", "etrace", "cachegrind", "lcov", "qcov", "gcov-bad"}, coverage_),
                  "The coverage's form: none (the default), etrace, cachegrind, lcov, qcov"),
        text("-c,--coverage-output", "FILE", "Where it goes, but for qcov", coverage_output_),
        text("-l,--exclude", "FILE", "Lines to leave out, as PATH:LINE", excludes_),
        text("--gcov-strip", "TEXT", "qcov: remove this from the start of source paths", strip_),
        text("--gcov-prefix", "TEXT", "qcov: then put this before them", prefix_),
        text("-g,--guest-machine", "NAME", "Disassemble guest code: aarch64, arm, ...",
             machines_.guest),
        text("-m,--machine", "NAME", "Disassemble host code: i386:x86-64, ...", machines_.host),
        number_option("-s,--server", "On a socket, 0 stops after one run of QEMU", 0, INT32_MAX,
                      [this](uint64_t value) { server_ = value != 0; }),
        ignored("-x,--guest-objdump"),
        ignored("--objdump"),
        ignored("-n,--nm"),
        ignored("-w,--dwarfdump"),
        ignored("--addr2line"),
        flag_option("-h,--help", "Show this", help_),
    };
  }

  static Status write_help(const std::vector<Option>& known) {
    Destination("").write("Lists a QEMU trace, and writes its coverage, as qemu-etrace does.\n\n" +
                          list_options(known));
    return Status::kDone;
  }

  [[nodiscard]] bool lists() const { return request_.output != "none" && listing_ != "none"; }
  [[nodiscard]] bool copies() const {
    return listing_ == "etrace" && request_.open.protocol == "etrace";
  }
  [[nodiscard]] bool needs_lines() const { return coverage_ == "lcov" || coverage_ == "qcov"; }

  // Before the trace is read, which on a socket can take all day.
  void check() const {
    if (request_.input.empty()) throw UsageError("give the trace with --trace");
    if (listing_ == "vcd")
      throw UsageError("qemu-etrace has only the name of vcd; use `unspool timeline --format vcd`");
    if (coverage_ == "gcov-bad")
      throw UsageError(
          "gcov-bad guesses its counts, and for GCC 4 only; use --coverage-format lcov");
    refuse_input_as_output(request_.output, {&excludes_, 1}, "--trace-output");
    if (coverage_ == "none") return;
    if (elf_.empty()) throw UsageError("coverage needs the program that ran; give it with --elf");
    if (coverage_ == "qcov") return;
    if (coverage_output_.empty())
      throw UsageError("say where coverage goes, with --coverage-output");
    refuse_input_as_output(coverage_output_, std::array{request_.input, elf_, excludes_},
                           "--coverage-output");
    check_destination(coverage_output_);
    std::error_code ignored;
    const auto place = [&](const std::string& path) {
      return fs::weakly_canonical(fs::absolute(path, ignored), ignored);
    };
    if (lists() && coverage_output_ != "-" && !fs::is_other(coverage_output_, ignored) &&
        place(coverage_output_) == place(request_.output))
      throw UsageError("--trace-output and --coverage-output are the same file; name two");
  }

  // With coverage to come, Ctrl-C or a reader that has had enough ends only the listing.
  Account list(Job& job) {
    Sink to_socket([this](std::string_view bytes) { socket_->write(bytes); });
    Sink& sink = socket_ ? to_socket : job.sink();
    const std::atomic<bool> never = false;
    const std::atomic<bool>& stop = coverage_ != "none" ? catch_interrupts() : never;
    const auto listing = copies() ? qemu_etrace::packet_copy(sink)
                                  : qemu_etrace::human_listing(job.capture(), sink, machines_);
    Reader reader = job.capture().read(qemu_etrace::packets_in_order());
    try {
      for (std::optional<Batch> batch; !stop && (batch = reader.next());) listing->write(*batch);
      sink.flush();
    } catch (const ClosedPipe&) {
      if (coverage_ == "none") throw;
    }
    if (stop)
      say(fmt::format("interrupted: the listing is {}, and the coverage is of the whole trace",
                      job.cut_short() ? "not written" : "cut short"));
    return reader.account();
  }

  void write_coverage(const Capture& capture, const Coverage& coverage) const {
    if (coverage_ == "qcov") return write_qcov_files(coverage);
    Destination destination(coverage_output_);
    Sink sink([&](std::string_view bytes) { destination.write(bytes); });
    if (coverage_ == "lcov") qemu_etrace::write_lcov(coverage, sink);
    if (coverage_ == "etrace") qemu_etrace::write_times(capture, sink);
    if (coverage_ == "cachegrind") qemu_etrace::write_cachegrind(capture, coverage.gaps, sink);
    sink.flush();
    destination.commit();
  }

  // Returns why not, if its source cannot be had or written beside. A full disk throws Error.
  [[nodiscard]] std::optional<Problem> write_qcov_file(const FileCoverage& file,
                                                       const CoverageGaps& gaps) const {
    std::string source = file.path.starts_with(strip_) && !strip_.empty()
                             ? file.path
                             : qemu_etrace::as_written(file.path);
    if (source.starts_with(strip_)) source.erase(0, strip_.size());
    source.insert(0, prefix_);
    if (std::error_code ignored; !fs::is_regular_file(source, ignored))
      return Problem{source, "is not there",
                     "say where the source is with --gcov-strip and --gcov-prefix"};
    std::string text;
    std::optional<Destination> destination;
    try {
      Sink sink([&text](std::string_view bytes) { text += bytes; });
      qemu_etrace::write_qcov(file, source, gaps, sink);
      sink.flush();
      destination.emplace(source + ".qcov");
    } catch (const Error& error) {
      return error.problem();
    }
    destination->write(text);
    destination->commit();
    return std::nullopt;
  }

  void write_qcov_files(const Coverage& coverage) const {
    std::vector<Problem> absent;
    for (const FileCoverage& file : coverage.files)
      if (const auto problem = write_qcov_file(file, coverage.gaps)) absent.push_back(*problem);
    if (absent.empty()) return;
    const auto& [place, cause, remedy] = absent.front();
    const Problem problem{"qcov",
                          fmt::format("{} of {} files were not written: {}: {}", absent.size(),
                                      coverage.files.size(), place, cause),
                          remedy};
    if (absent.size() == coverage.files.size()) throw Error(problem);
    say("warning: " + problem.message());
  }

  // Code outside the ELF file is usual in a system's trace, and is no damage to it.
  static Status finish(Job& job, const Account& account) {
    job.finish(account);
    const auto is_damage = [](const Loss& loss) { return loss.first.cause != FaultCause::kNoCode; };
    return std::ranges::any_of(account.losses, is_damage) ? Status::kGaps : Status::kDone;
  }

  Request request_;
  std::string listing_;
  std::string elf_;
  std::string coverage_;
  std::string coverage_output_;
  std::string excludes_;
  std::string strip_;
  std::string prefix_;
  qemu_etrace::Machines machines_;
  std::optional<Destination> socket_;
  bool server_ = true;
  bool help_ = false;
};

}  // namespace

Status run_qemu_etrace(ToolArguments arguments) { return QemuEtrace().run(arguments); }

}  // namespace unspool::cli
