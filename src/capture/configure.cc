#include "capture/configure.h"

#include <absl/strings/match.h>
#include <fmt/core.h>

#include "capture/image_check.h"
#include "protocol/protocol.h"

namespace unspool {

Settings with_user_settings(Settings settings, const OpenOptions& options) {
  for (const auto& [name, value] : options.settings) settings.set(name, value);
  return settings;
}

void refuse_unread(const Settings& settings, const OpenOptions& options,
                   std::string_view protocol) {
  for (const std::string& unread : settings.unread()) {
    if (unread == kCheckImages) continue;  // the container acts on that one
    for (const auto& [name, value] : options.settings) {
      if (!absl::EqualsIgnoreCase(name, unread)) continue;
      // No place: it is the options that are wrong.
      throw Error(
          {"", fmt::format("{} has no setting {}", protocol, name), "use " + settings.asked_for()});
    }
  }
}

std::shared_ptr<const Protocol> configure(const ProtocolType& type, Settings settings,
                                          const OpenOptions& options,
                                          std::shared_ptr<const Sideband> sideband) {
  settings = with_user_settings(std::move(settings), options);
  std::shared_ptr<const Protocol> protocol = type.make(settings, std::move(sideband));
  refuse_unread(settings, options, type.name);
  return protocol;
}

Source& add_whole_source(SourceInfo info, const Buffer& trace, const ProtocolType& type,
                         const Settings& settings, const OpenOptions& options,
                         const std::shared_ptr<const Sideband>& sideband, CaptureData& capture) {
  const std::shared_ptr<const Protocol> protocol = configure(type, settings, options, sideband);
  info.protocol = type.name;
  info.buffer = info.name;
  info.space = sideband->first().space;
  info.thread = sideband->first().thread;
  info.details = protocol->details();
  return capture.sources.emplace_back(
      Source{std::move(info), {{std::make_shared<PlainStream>(trace), protocol}}, trace.size()});
}

}  // namespace unspool
