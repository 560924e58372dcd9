// Where the user's ELF files were loaded, and whether each image is the code that ran.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "analysis/doctor/observe.h"
#include "capture/container.h"

namespace unspool::doctor {

// Whether one of OpenOptions::settings turns the check for wrong images on or off.
[[nodiscard]] bool is_about_checking(const std::pair<const std::string, std::string>& setting);
[[nodiscard]] OpenOptions without_check(OpenOptions options);

// Opens an input again and again, with other options.
class Subject {
 public:
  Subject(Input input, bool bare) : input_(std::move(input)), bare_(bare) {}

  // Of bare frames, which are read through when they are opened, only the first `most` bytes.
  // Throws Error.
  [[nodiscard]] std::shared_ptr<CaptureData> open(const OpenOptions& options, uint64_t most) const;
  // The same, but an image stays though the trace contradicts it.
  [[nodiscard]] std::shared_ptr<CaptureData> open_unchecked(const OpenOptions& options,
                                                            uint64_t most) const;
  [[nodiscard]] bool is_cut(const OpenOptions& options, uint64_t most) const;

 private:
  Input input_;
  bool bare_;
};

struct LoadAddress {
  uint64_t address;
  Confidence confidence;
};

// For options.elfs[index]. Nothing if it is right where it is, or fits nowhere.
[[nodiscard]] std::optional<LoadAddress> find_load_address(const Subject& subject,
                                                           OpenOptions options, size_t index);

// `seen` is of the capture as open_unchecked() gives it for `options`. To `compare` the image
// with the build that ran takes another pass over the trace.
[[nodiscard]] ImageFinding judge_image(const Subject& subject, const OpenOptions& options,
                                       const Observations& seen, uint32_t image, bool compare);

}  // namespace unspool::doctor
