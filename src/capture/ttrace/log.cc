// A heading, "TTB for PID 812:", and then lines like "(TTB-24) 00000000 0001D4C0 ... [", where 24
// is in hex the number of bytes still to print. That count is what shows lost lines.
#include "capture/ttrace/log.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "base/plain_text.h"
#include "protocol/ttrace/scanner.h"

namespace unspool::ttrace {
namespace {

constexpr size_t kMaxLogLine = 64 << 10;
constexpr std::string_view kHeading = "ttb for pid";
constexpr std::string_view kData = "(ttb-";
constexpr std::string_view kBanner = "linux version ";

// What follows `marker`, whatever a logger put before it.
std::optional<std::string_view> after(std::string_view line, std::string_view marker) {
  const size_t at = line.find(marker);
  if (at == std::string_view::npos) return std::nullopt;
  return line.substr(at + marker.size());
}

// Removes it from `text`. With `digits`, it must have exactly that many.
std::optional<uint32_t> take_number(std::string_view& text, int base, ptrdiff_t digits = 0) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  uint32_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  if (error != std::errc() || (digits != 0 && end - text.data() != digits)) return std::nullopt;
  text.remove_prefix(static_cast<size_t>(end - text.data()));
  return value;
}

class LogReader {
 public:
  LogReader(const std::string& file, std::vector<Problem>& problems)
      : file_(file), problems_(problems) {}

  std::vector<std::vector<Dump>> read(std::string_view text) {
    TextLines lines(text, kMaxLogLine);
    while (const std::optional<std::string_view> line = lines.next()) {
      line_ = lines.number();
      take(absl::AsciiStrToLower({line->data(), line->size()}));
    }
    close();
    std::erase_if(boots_, [](const std::vector<Dump>& dumps) { return dumps.empty(); });
    return std::move(boots_);
  }

 private:
  void take(std::string_view line) {
    if (auto rest = after(line, kData)) {
      const std::optional<uint32_t> left = take_number(*rest, 16);
      // One that is garbled is as good as lost, which the next line shows.
      if (left && *left <= kLargeRing && rest->starts_with(')')) take_data(*left, rest->substr(1));
    } else if (auto number = after(line, kHeading)) {
      close();
      dump_ = Dump{take_number(*number, 10)};
    } else if (after(line, kBanner)) {
      close();
      if (!boots_.back().empty()) boots_.emplace_back();
    }
  }

  void take_data(uint32_t left, std::string_view text) {
    constexpr size_t kLineBytes = 16;
    std::vector<uint8_t> bytes;
    while (bytes.size() + 4 <= std::min<size_t>(kLineBytes, left)) {
      const std::optional<uint32_t> word = take_number(text, 16, 8);
      if (!word) break;
      for (unsigned shift = 0; shift < 32; shift += 8)
        bytes.push_back(static_cast<uint8_t>(*word >> shift));
    }
    // A console and a logger may both have written it.
    if (left_ && left == *left_ + last_.size() && bytes == last_) return;

    if (!dump_ || (left_ && left > *left_)) {
      close();
      report(place(line_), "a buffer's heading is missing, so its process is unknown");
      dump_.emplace();
    }
    const bool gap = left_ && left != *left_;
    if (gap) lose(line_, *left_ - left, "before");
    if (gap || !left_) dump_->stretches.push_back({.place = place(line_), .cut_before = gap});
    std::vector<uint8_t>& all = dump_->stretches.back().bytes;
    all.insert(all.end(), bytes.begin(), bytes.end());
    left_ = left - static_cast<uint32_t>(bytes.size());
    last_ = std::move(bytes);
    last_line_ = line_;
  }

  void close() {
    if (left_.value_or(0) != 0) lose(last_line_, *left_, "after");
    if (dump_ && !dump_->stretches.empty()) check_start(dump_->stretches.front());
    if (dump_) boots_.back().push_back(std::move(*dump_));
    dump_.reset();
    left_.reset();
  }

  // The count of bytes cannot show that the first lines are lost.
  void check_start(Stretch& first) {
    if (starts_at_item(first.bytes) || (first.cut_after && first.bytes.size() < sizeof(Header)))
      return;
    first.cut_before = true;
    report(first.place, "the dump starts inside an item, so lines are missing before this one");
  }

  void lose(uint64_t line, uint32_t bytes, std::string_view where) {
    dump_->stretches.back().cut_after = true;
    report(place(line), fmt::format("{} bytes of the dump are missing {} this line", bytes, where));
  }

  void report(std::string where, std::string cause) {
    problems_.push_back({std::move(where), std::move(cause),
                         "take the log from dmesg, with a larger log_buf_len if it overflowed"});
  }

  [[nodiscard]] std::string place(uint64_t line) const { return fmt::format("{}:{}", file_, line); }

  const std::string& file_;
  std::vector<Problem>& problems_;
  std::vector<std::vector<Dump>> boots_{1};
  uint64_t line_ = 0;
  std::optional<Dump> dump_;
  std::optional<uint32_t> left_;  // what its next line should say
  std::vector<uint8_t> last_;     // its last line's
  uint64_t last_line_ = 0;
};

}  // namespace

bool is_log(std::string_view text) {
  // It may be a dump of memory, with lines of any length.
  TextLines lines(text, kMaxLogLine);
  while (const std::optional<std::string_view> line = lines.next())
    if (after(*line, "TTB for PID") || after(*line, "(TTB-") || after(*line, kData)) return true;
  return false;
}

std::vector<std::vector<Dump>> read_log(std::string_view text, const std::string& file,
                                        std::vector<Problem>& problems) {
  return LogReader(file, problems).read(text);
}

}  // namespace unspool::ttrace
