// How a container's own settings and the user's make a source.
#pragma once

#include <memory>
#include <string_view>

#include "capture/capture_data.h"
#include "protocol/registry.h"
#include "unspool/options.h"

namespace unspool {

// The user's settings override the container's.
[[nodiscard]] Settings with_user_settings(Settings settings, const OpenOptions& options);

// Throws Error if the user gave a setting that `protocol` never asked `settings` for.
void refuse_unread(const Settings& settings, const OpenOptions& options, std::string_view protocol);

// By the container's `settings` and the user's. Throws Error.
[[nodiscard]] std::shared_ptr<const Protocol> configure(const ProtocolType& type, Settings settings,
                                                        const OpenOptions& options,
                                                        std::shared_ptr<const Sideband> sideband);

// Adds a source whose buffer is all of `trace`. `info` needs its name, file, CPU and clock.
Source& add_whole_source(SourceInfo info, const Buffer& trace, const ProtocolType& type,
                         const Settings& settings, const OpenOptions& options,
                         const std::shared_ptr<const Sideband>& sideband, CaptureData& capture);

}  // namespace unspool
