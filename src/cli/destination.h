#pragma once

#include <string>
#include <string_view>

namespace unspool::cli {

// Thrown when whoever was reading the result has had enough.
struct ClosedPipe {};

// For a signal handler. The second also lets the signal end the process.
void remove_unfinished_files();
void die_of(int signal);

// A file that is opened would otherwise take the place of a standard stream that is closed, and get
// what was meant for that.
void occupy_standard_descriptors();

// Where the result goes. A regular file is written under another name and replaced by commit(), so
// a run that fails leaves it as it was; anything else is written to directly.
class Destination {
 public:
  // Empty or "-" is standard output. Throws Error.
  explicit Destination(const std::string& path);
  // Takes over a descriptor that is open already.
  Destination(std::string name, int descriptor);
  Destination(const Destination&) = delete;
  Destination& operator=(const Destination&) = delete;
  ~Destination();

  [[nodiscard]] int descriptor() const { return descriptor_; }
  [[nodiscard]] bool is_terminal() const;
  // A pipe may lead to a terminal too.
  [[nodiscard]] bool may_be_watched() const { return is_pipe_ || is_terminal(); }
  [[nodiscard]] bool replaces_file() const { return !temporary_.empty(); }

  // For a run whose status is a verdict, which a closed pipe must not turn into success. From now
  // on, what nobody reads is dropped.
  void outlive_reader() { outlives_reader_ = true; }
  [[nodiscard]] bool has_lost_reader() const { return lost_reader_; }

  // Both throw Error; write() also ClosedPipe.
  void write(std::string_view bytes);
  void commit();

 private:
  void open(const std::string& path);
  void open_temporary(const std::string& path, unsigned mode);
  [[noreturn]] void fail() const;

  std::string name_ = "standard output";
  std::string target_;
  std::string temporary_;
  int descriptor_;
  bool is_pipe_ = false;
  bool outlives_reader_ = false;
  bool lost_reader_ = false;
};

// Throws what a Destination would, and leaves no trace. It is for before a long wait, or before
// trace is read that cannot be had again.
void check_destination(const std::string& path, bool binary = false);
// Throws UsageError if it is a terminal.
void refuse_binary_on_terminal(const Destination& destination);

}  // namespace unspool::cli
