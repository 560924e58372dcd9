// A recording that was taken apart, as libipt's scripts and DynamoRIO do it: bare trace, and the
// kernel's records in files of their own.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "capture/container.h"
#include "capture/perf/loose_sideband.h"
#include "capture/perf/session.h"
#include "protocol/registry.h"

namespace unspool::perf {

class Parts {
 public:
  // `loose` has all its files. `settings` are the user's, and may give the clock. Throws Error.
  Parts(LooseSideband& loose, const Settings& settings, TracedMachine machine,
        const OpenOptions& options, CaptureData& capture);

  // `cpu` is the one that was traced, as the records number it. Failing that, a trace that is
  // `alone` is of the thread that they name.
  Source& add_trace(const ImageFinder::File& trace, const ProtocolType& type,
                    std::optional<int32_t> cpu, bool alone);
  // After the last trace.
  void check_images();

 private:
  [[nodiscard]] int32_t traced_thread(const std::string& trace, std::optional<int32_t> cpu) const;

  const Settings& settings_;
  const OpenOptions& options_;
  ImageFinder finder_;
  Session session_;
};

// One bare buffer, with files of records that the SIDEBAND setting names.
bool recognises_parts(const Input& input, const OpenOptions& options);
void read_parts(const Input& input, const OpenOptions& options, CaptureData& capture);

}  // namespace unspool::perf
