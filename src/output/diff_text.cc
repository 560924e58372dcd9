#include <fmt/core.h>

#include <algorithm>
#include <span>
#include <string>

#include "analysis/places.h"
#include "capture/capture_data.h"
#include "output/put.h"
#include "output/source_files.h"
#include "output/style.h"
#include "unspool/diff.h"
#include "unspool/text.h"

namespace unspool {
namespace {

constexpr Both<std::string_view> kRunLetters = {"A", "B"};

class DiffText {
 public:
  DiffText(const Both<Capture>& runs, const Diff& diff, Sink& sink, const DiffWriteOptions& options)
      : runs_(runs),
        places_{Places(runs[0].code()), Places(runs[1].code())},
        diff_(diff),
        sink_(sink),
        options_(options),
        palette_(Palette::of(options.colour)) {}

  EmbeddedSource write() {
    for (size_t run = 0; run < 2; ++run) {
      const bool is_tail = runs_[run].data()->selection.last.has_value();
      sink_ << kRunLetters[run] << ": " << printable(options_.inputs[run])
            << (is_tail ? ", the last " : ", ") << counted(diff_.instructions[run], "instruction")
            << (is_tail ? ", numbered from 0\n" : "\n");
    }
    for (const Rebuild& rebuild : diff_.rebuilds) write_rebuild(rebuild);
    const std::span<const ThreadDiff> threads = diff_.threads;
    const auto parted = static_cast<size_t>(std::ranges::count_if(
        threads, [](const ThreadDiff& thread) { return thread.parting.has_value(); }));
    for (const ThreadDiff& thread : threads.first(std::min(parted, kPartings)))
      write_parting(thread);
    if (parted == 0) write_agreement();
    if (threads.size() > 1) write_threads();
    write_uncompared();
    write_functions();
    return files_.used();
  }

 private:
  static constexpr size_t kPartings = 3;
  static constexpr size_t kFrames = 20;
  static constexpr size_t kRows = 10;  // of threads, and of what was not compared

  void heading(const std::string& text, std::string_view colour = {}) {
    sink_ << "\n" << palette_.bold << colour << text << palette_.plain << "\n";
  }

  void write_rebuild(const Rebuild& rebuild) {
    const auto file = [&](size_t run) {
      constexpr size_t kDigits = 12;
      const std::string& id = places_[run].image(rebuild.images[run]).build_id;
      return printable(places_[run].image_name(rebuild.images[run]) +
                       (id.empty() ? "" : " (" + id.substr(0, kDigits) + ")"));
    };
    heading(fmt::format("A's {} and B's {} are different builds.", file(0), file(1)),
            palette_.yellow);
    sink_ << (rebuild.compared
                  ? "They are compared by function and offset, so changed code is a difference.\n"
                  : "Their code is not compared, as that needs the symbols of both.\n");
  }

  void write_agreement() {
    uint64_t compared = 0;
    for (const ThreadDiff& thread : diff_.threads) compared += thread.compared;
    if (diff_.verdict == DiffVerdict::kIncomparable)
      return heading("The runs cannot be compared: no stretch was found in both.", palette_.yellow);
    heading(fmt::format("No difference in {}{}.", counted(compared, "instruction"),
                        diff_.complete ? "" : " that could be compared"),
            palette_.green);
  }

  void write_parting(const ThreadDiff& thread) {
    const Both<DiffCourse>& runs = thread.parting->runs;
    heading(fmt::format("The runs part ways after {} in common, at number {} in A and {} in B:",
                        counted(thread.compared, "instruction"), runs[0].last, runs[1].last),
            palette_.red);
    // A trace that began later knows less of the stack.
    const size_t deeper = runs[1].stack.size() > runs[0].stack.size() ? 1 : 0;
    const std::span<const DiffPlace> stack = runs[deeper].stack;
    if (!stack.empty()) write_place(deeper, stack[0], true);
    if (diff_.threads.size() > 1)
      sink_ << "  on " << printable(thread.names[0]) << " in A, and " << printable(thread.names[1])
            << " in B\n";
    if (thread.parting->after_gap)
      sink_ << "They were lined up across a stretch that was not compared, and may have parted "
               "there.\n";

    for (size_t run = 0; run < 2; ++run) {
      const DiffCourse& course = runs[run];
      const std::string took =
          course.exception.empty() ? "" : " takes " + printable(course.exception) + ", and";
      heading(
          fmt::format("{}{} {}", kRunLetters[run], took,
                      course.next ? fmt::format("goes on at number {}:", *course.next) : "ends."));
      for (const DiffPlace& place : course.onward) write_place(run, place, true);
    }
    heading(fmt::format("Call stack, in {}:", kRunLetters[deeper]));
    for (const DiffPlace& place : stack.first(std::min(stack.size(), kFrames)))
      write_place(deeper, place, false);
    if (stack.size() > kFrames) sink_ << "  and more, which --format json lists\n";
  }

  // With its source text, or else with the functions that it is inlined in.
  void write_place(size_t run, const DiffPlace& place, bool with_text) {
    const auto line = [](const SourceFrame& frame) {
      return fmt::format("{}:{}", printable(frame.file), frame.line);
    };
    const std::span<const SourceFrame> frames = place.frames;
    for (size_t i = 0; !with_text && i + 1 < frames.size(); ++i)
      sink_ << "  " << printable(demangle(frames[i].function)) << " (inlined)  " << line(frames[i])
            << "\n";
    std::string name = place.name.empty() ? place.function : place.name;
    if (name.empty() && place.address) name = fmt::format("{:#x}", *place.address);
    sink_ << "  " << palette_.cyan << printable(name) << palette_.plain;
    if (!frames.empty()) sink_ << "  " << line(with_text ? frames.front() : frames.back());
    if (frames.empty() && place.image && !place.function.empty())
      sink_ << "  in " << printable(places_[run].image_name(*place.image));
    if (with_text && !frames.empty() && place.image) {
      const std::string text = inline_text(
          files_.line(places_[run].image(*place.image).path, frames[0].file, frames[0].line));
      if (!text.empty()) sink_ << "  | " << text;
    }
    sink_ << "\n";
  }

  void write_threads() {
    sink_ << "\n";
    Table table({{"thread in A"}, {"thread in B"}, {"in common", true}, {"then"}});
    for (const ThreadDiff& thread :
         std::span(diff_.threads).first(std::min(diff_.threads.size(), kRows))) {
      std::string then = thread.compared == 0 ? "not comparable" : "no difference";
      if (thread.parting) {
        const std::vector<DiffPlace>& stack = thread.parting->runs[0].stack;
        then = stack.empty() || stack[0].name.empty() ? "parts" : "parts at " + stack[0].name;
      }
      table.add({thread.names[0], thread.names[1], grouped(thread.compared), then});
    }
    table.write(sink_, palette_);
    if (diff_.threads.size() > kRows)
      sink_ << "and " << counted(diff_.threads.size() - kRows, "more thread") << "\n";
  }

  static std::string describe(const Uncompared& stretch) {
    std::string text;
    for (size_t run = 0; run < 2; ++run) {
      if (!stretch.fault[run]) continue;
      text += fmt::format("{}a gap in {} ({})", text.empty() ? "" : " and ", kRunLetters[run],
                          name(*stretch.fault[run]));
    }
    const std::string_view shorter = stretch.instructions[0] < stretch.instructions[1] ? "A" : "B";
    if (stretch.reason == Uncompared::Reason::kStart) text = "they start at different places";
    if (stretch.reason == Uncompared::Reason::kEnd) text = fmt::format("{} ends sooner", shorter);
    if (text.empty()) text = "one of them was not traced";
    for (size_t run = 0; run < 2; ++run) {
      if (stretch.instructions[run] == 0) continue;
      text += fmt::format("; {} of {} from number {}",
                          counted(stretch.instructions[run], "instruction"), kRunLetters[run],
                          stretch.from[run]);
    }
    return text;
  }

  void write_uncompared() {
    std::vector<std::string> lines;
    uint64_t stretches = 0;
    Both<uint64_t> left_out{};
    for (const ThreadDiff& thread : diff_.threads) {
      stretches += thread.uncompared_stretches;
      for (size_t run = 0; run < 2; ++run) left_out[run] += thread.left_out[run];
      for (const Uncompared& stretch : thread.uncompared)
        if (lines.size() < kRows) lines.push_back(describe(stretch));
    }
    if (stretches > lines.size())
      lines.push_back(fmt::format("and {} more", grouped(stretches - lines.size())));
    for (size_t run = 0; run < 2; ++run) {
      const std::vector<std::string>& names = diff_.uncompared_threads[run];
      if (names.empty()) continue;
      lines.push_back(fmt::format("{} of {}: {}{}", counted(names.size(), "thread"),
                                  kRunLetters[run], printable(names[0]),
                                  names.size() > 1 ? ", ..." : ""));
    }
    if (left_out[0] + left_out[1] != 0) {
      lines.push_back(fmt::format("handlers, and other code that is left out; {} of A and {} of B",
                                  counted(left_out[0], "instruction"), grouped(left_out[1])));
    }
    if (!lines.empty()) heading("Not compared:");
    for (const std::string& line : lines) sink_ << "  " << line << "\n";
  }

  void write_functions() {
    const std::span<const FunctionDiff> functions = diff_.functions;
    if (functions.empty()) return heading("Every function ran as many instructions in A as in B.");
    heading("Functions whose instruction counts differ most:");
    const auto elsewhere = [&](const FunctionDiff& each) {
      return each.image != functions[0].image;
    };
    const bool several = std::ranges::any_of(functions, elsewhere);
    Table table({{"A", true}, {"B", true}, {"change", true}, {"image"}, {"function"}});
    for (const FunctionDiff& function :
         functions.first(std::min(functions.size(), options_.rows))) {
      const auto [a, b] = function.instructions;
      table.add({grouped(a), grouped(b), b > a ? "+" + grouped(b - a) : "-" + grouped(a - b),
                 several ? function.image : "", function.name});
    }
    table.write(sink_, palette_);
    if (functions.size() > options_.rows)
      sink_ << "and " << grouped(functions.size() - options_.rows) << " more\n";
  }

  const Both<Capture>& runs_;
  Both<Places> places_;
  const Diff& diff_;
  Sink& sink_;
  const DiffWriteOptions& options_;
  Palette palette_;
  SourceFiles files_;
};

}  // namespace

EmbeddedSource write_diff_text(const Both<Capture>& runs, const Diff& diff, Sink& sink,
                               const DiffWriteOptions& options) {
  return DiffText(runs, diff, sink, options).write();
}

}  // namespace unspool
