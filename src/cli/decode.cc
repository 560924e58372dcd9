#include <unistd.h>

#include <algorithm>

#include "cli/job.h"
#include "cli/options.h"
#include "unspool/around.h"
#include "unspool/text.h"

namespace unspool::cli {
namespace {

struct DecodeFormat {
  std::string_view name;
  MakeListing* make;
  std::string_view subject;
  bool time = false;
  bool annotated = false;  // can show source and disassembly
  bool binary = false;
};

constexpr std::string_view kAnyResult = "instructions, messages or events";

constexpr DecodeFormat kDecodeFormats[] = {
    {.name = "text", .make = text_listing, .subject = kAnyResult, .time = true, .annotated = true},
    {.name = "jsonl",
     .make = jsonl_listing,
     .subject = kAnyResult,
     .time = true,
     .annotated = true},
    {.name = "ranges", .make = range_listing, .subject = "ranges of instructions"},
    {.name = "addresses", .make = address_listing, .subject = "instructions", .binary = true},
    {.name = "branches", .make = branch_listing, .subject = "taken branches"},
    {.name = "perf-script", .make = perf_script_listing, .subject = "branches"},
};

int64_t parse_hit(const std::string& text) {
  const bool from_end = text.starts_with('-');
  const uint64_t number = parse_number(text.substr(from_end ? 1 : 0)).value_or(0);
  if (number == 0 || number > INT64_MAX)
    throw UsageError("write 1 for the first time, 2 for the second, or -1 for the last");
  return static_cast<int64_t>(number) * (from_end ? -1 : 1);
}

class Decode final : public Command {
 public:
  Usage usage() override {
    return {
        "decode",
        "What ran, in order",
        {"unspool decode snapshot/ --source --disassemble",
         "unspool decode crash.trace --around fault --source",
         "unspool decode etb.bin --protocol etm4 --elf firmware.elf --format ranges -o ran.txt"},
        request_.options({
            format_option(kDecodeFormats, format_),
            flag_option("-d,--disassemble", "Show each instruction", listing_.disassemble),
            flag_option("-s,--source", "Show source lines and inlined calls", listing_.source),
            text_option("--around", "WHAT",
                        "Only what led to a function, an address, `fault` or `exception`, with the "
                        "call stack",
                        around_),
            {"--hit", "N", "Which time it was reached: 1 is the first; the default is -1, the last",
             [this](const std::string& text) { hit_ = parse_hit(text); }},
            number_option("--before", "Instructions to show before it; the default is 50", 0,
                          UINT64_MAX, [this](uint64_t count) { before_ = count; }),
            number_option("--after", "Instructions to show from it on; the default is 10", 0,
                          UINT64_MAX, [this](uint64_t count) { after_ = count; }),
        })};
  }

  Status run() override {
    if ((listing_.disassemble || listing_.source) && !format_->annotated)
      throw UsageError("--disassemble and --source need --format text or jsonl");
    if (around_.empty() && (hit_ || before_ || after_))
      throw UsageError("--hit, --before and --after need --around");
    request_.open.live = around_.empty();
    Job job(request_, format_->binary);
    ReadOptions options = job.read_options();
    options.time = format_->time;
    // Working out the time costs about as much as the rest, and perf does not always show it.
    if (format_->make == perf_script_listing)
      options.time = std::ranges::any_of(job.capture().sources(), [](const SourceInfo& source) {
        return source.script_columns.time;
      });
    listing_.colour = job.colour();
    const std::unique_ptr<Listing> listing = format_->make(job.capture(), job.sink(), listing_);
    if (!around_.empty()) return list_surroundings(job, *listing, options);
    return job.list(*listing, options, format_->subject);
  }

 private:
  Status list_surroundings(Job& job, Listing& listing, const ReadOptions& options) const {
    const std::vector<Cursor> places =
        find_hits(job.capture(), around_, hit_.value_or(-1), options);
    if (places.empty()) throw Error(not_reached(job.input()));
    Surroundings surroundings;
    surroundings.before = before_.value_or(surroundings.before);
    surroundings.after = after_.value_or(surroundings.after);
    surroundings.on_arrival = [&](const Cursor& place) {
      if (format_->make == jsonl_listing) return write_stack_jsonl(place, job.sink());
      if (format_->make == text_listing) return write_stack_text(place, job.sink(), job.colour());
      // The other formats have no room for it.
      Sink errors(write_to_stderr);
      write_stack_text(place, errors, use_colour(request_.colour, STDERR_FILENO));
      errors.flush();
    };
    const Account account = list_around(places, surroundings, listing);
    job.note_source(listing.source());
    return job.finish(account);
  }

  [[nodiscard]] Problem not_reached(const std::string& input) const {
    const std::string often = hit_.value_or(1) > 1 || hit_.value_or(1) < -1 ? " that often" : "";
    if (around_ == "fault")
      return {input, "the trace has no fault" + often + ": no gap, or exception named as a crash",
              "try --around exception, or --last N"};
    if (around_ == "exception")
      return {input, "the trace has no exception" + often, "--last N shows how it ends"};
    return {input, "execution did not reach " + around_ + often,
            "`unspool profile` lists what ran; write an address in hex after 0x"};
  }

  std::string around_;
  std::optional<int64_t> hit_;
  std::optional<uint64_t> before_;
  std::optional<uint64_t> after_;
  Request request_;
  ListingOptions listing_;
  const DecodeFormat* format_ = nullptr;
};

}  // namespace

std::unique_ptr<Command> decode_command() { return std::make_unique<Decode>(); }

}  // namespace unspool::cli
