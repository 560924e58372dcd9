#include "cli/manual.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "cli/arguments.h"
#include "cli/destination.h"

namespace unspool::cli {
namespace {

constexpr const char* kStatusSection = R"(.SH EXIT STATUS
.TP
0
Done, perhaps with gaps
.TP
1
The input is unusable, the output cannot be written, or there is nothing to answer with
.TP
2
Wrong usage
.TP
3
Gaps, under \fB\-\-strict\fR
.TP
4
Coverage is below \fB\-\-fail\-under\fR
.TP
5
The runs differ or cannot be compared, under \fBdiff \-\-exit\-code\fR
.PP
\fBrecord\fR exits with its program's status.
)";

constexpr const char* kEnvironmentSection = R"(.SH ENVIRONMENT
.TP
.B NO_COLOR
If set, there is no colour unless \fB\-\-color always\fR is given
.TP
.B PERF_BUILDID_DIR
A build\-ID cache of perf's, in which to look for code
.TP
.B QEMU_LD_PREFIX
The default for \fBrecord \-\-sysroot\fR
.TP
.B TMPDIR
Where a pipe's or a socket's trace is kept, if all of it is needed
.TP
.B UNSPOOL_ALLOW
Directories, separated by colons, in which any file that a capture names may be read
)";

// It can start a line, and is copied from the page as it was typed.
std::string roff(const std::string& text) {
  return "\\&" +
         absl::StrReplaceAll(
             text, {{"\\", "\\e"}, {"-", "\\-"}, {"'", "\\(aq"}, {"`", "\\(ga"}, {"~", "\\(ti"}});
}

std::string page_head(const std::string& name, const std::string& summary) {
  return fmt::format(".TH {} 1 \"\" \"unspool {}\"\n.nh\n.ad l\n.SH NAME\n{} \\- {}\n",
                     absl::AsciiStrToUpper(name), UNSPOOL_VERSION, name, roff(summary));
}

std::string option_entry(const Option& option) {
  const std::string names = roff(absl::StrReplaceAll(option.names, {{",", ", "}}));
  const bool has_value = !is_positional(option) && !option.value.empty();
  return fmt::format(".TP\n\\fB{}\\fR{}\n{}\n", names,
                     has_value ? " \\fI" + roff(option.value) + "\\fR" : "", roff(option.help));
}

std::string command_page(const Usage& usage) {
  std::string page = page_head("unspool-" + usage.name, usage.summary);
  page += fmt::format(".SH SYNOPSIS\n\\fBunspool {}\\fR [\\fIOPTIONS\\fR]", usage.name);
  std::string arguments;
  std::vector<std::string> groups;
  for (const Option& option : usage.options) {
    if (is_positional(option)) {
      page += fmt::format(" \\fI{}\\fR{}", roff(option.names), option.repeatable ? "..." : "");
      arguments += option_entry(option);
    } else if (!option.group.empty() && std::ranges::count(groups, option.group) == 0) {
      groups.push_back(option.group);
    }
  }
  page += "\n.SH ARGUMENTS\n" + arguments;
  for (const std::string& group : groups) {
    page += ".SH " + absl::AsciiStrToUpper(group) + "\n";
    for (const Option& option : usage.options)
      if (!is_positional(option) && option.group == group) page += option_entry(option);
  }
  page += ".SH EXAMPLES\n.EX\n";
  for (const std::string& example : usage.examples) page += roff(example) + "\n";
  return page + ".EE\n.SH SEE ALSO\n.BR unspool (1)\n";
}

std::string main_page(std::span<const Usage> usages) {
  std::string page = page_head("unspool", kPurpose);
  page +=
      ".SH SYNOPSIS\n\\fBunspool\\fR \\fICOMMAND\\fR [\\fIOPTIONS\\fR] \\fIINPUT\\fR\n"
      ".SH COMMANDS\n";
  for (const Usage& usage : usages)
    page += fmt::format(".TP\n.BR unspool\\-{} (1)\n{}\n", usage.name, roff(usage.summary));
  return page + kStatusSection + kEnvironmentSection +
         ".SH SEE ALSO\nThe whole manual is in share/doc/unspool, under the same prefix as this "
         "page.\n";
}

}  // namespace

Status write_manual(std::span<const std::unique_ptr<Command>> commands,
                    const std::string& directory) {
  const auto write = [&directory](const std::string& name, const std::string& text) {
    Destination destination(directory + "/" + name);
    destination.write(text);
    destination.commit();
  };
  std::filesystem::create_directories(directory + "/man1");
  std::vector<Usage> usages;
  for (const auto& command : commands) usages.push_back(command->usage());
  for (const Usage& usage : usages) write("man1/unspool-" + usage.name + ".1", command_page(usage));
  write("man1/unspool.1", main_page(usages));
  write("unspool.bash", bash_completion(usages));
  write("_unspool", zsh_completion(usages));
  return Status::kDone;
}

}  // namespace unspool::cli
