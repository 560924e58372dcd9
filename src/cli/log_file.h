#pragma once

#include <cstdio>
#include <memory>
#include <string>
#include <string_view>

namespace unspool::cli {

// A file that a run appends to: all that it has to say, or nothing. Until commit() the text waits
// in a file with no name. A device or a FIFO is written to directly. All three throw Error.
class LogFile {
 public:
  explicit LogFile(std::string path);

  void write(std::string_view bytes);
  void commit();

 private:
  [[noreturn]] void fail() const;

  std::string path_;
  bool direct_ = false;
  std::unique_ptr<FILE, int (*)(FILE*)> file_{nullptr, std::fclose};
};

}  // namespace unspool::cli
