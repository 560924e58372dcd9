// The forms of QEMU trace that need a survey, a file each.
#pragma once

#include <span>
#include <string_view>

#include "capture/container.h"

namespace unspool::qemu {

inline constexpr size_t kMaxCpus = 1024;

[[nodiscard]] bool is_etrace(Bytes bytes);
// Offsets count through `runs`.
void read_etrace(const std::string& file, std::span<const Buffer> runs, const OpenOptions& options,
                 CaptureData& capture);

[[nodiscard]] bool is_log(std::string_view text);
void read_log(const Input& input, const OpenOptions& options, CaptureData& capture);

void read_record(const Input& input, const OpenOptions& options, CaptureData& capture);

// A source with no recordings yet. `size` is that of the file.
Source& add_source(const std::string& file, const std::string& protocol, uint64_t size,
                   std::optional<uint32_t> cpu, CaptureData& capture);
// Gives every source the detail "chained", and the capture a problem.
void note_chaining(const std::string& file, CaptureData& capture);
// Gives every source the detail "whole blocks": the trace has a block before it runs, and so not
// whether one of its instructions faulted.
void note_whole_blocks(CaptureData& capture);
[[noreturn]] void refuse_cpus(const std::string& file);

}  // namespace unspool::qemu
