#pragma once

#include <memory>
#include <optional>

#include "capture/container.h"
#include "protocol/coresight/layout.h"
#include "protocol/registry.h"

namespace unspool {
struct CustomProtocol;
}

namespace unspool::raw {

// The protocol that the options name or, failing that, that the bytes give away; empty if neither.
[[nodiscard]] std::string protocol_name(Bytes bytes, const OpenOptions& options);

// Those that the options give, over what the ELF files tell of the core.
[[nodiscard]] Settings make_settings(const std::string& file, const OpenOptions& options);

// What stored and live bare trace share: its protocol, configured, and its sources' descriptions.
class Setup {
 public:
  // Throws Error for options that are wrong.
  Setup(const Input& input, const OpenOptions& options);
  Setup(std::string file, const OpenOptions& options, const CustomProtocol& custom);

  [[nodiscard]] const std::string& file() const { return file_; }
  [[nodiscard]] const std::shared_ptr<const Protocol>& protocol() const { return protocol_; }
  // The parts of a buffer that may have wrapped at HEAD.
  [[nodiscard]] std::vector<Buffer> oldest_first(const Buffer& ring) const;
  [[nodiscard]] Trial& trial() { return *trial_; }
  // The ID that the user asked for is decoded whatever its bytes look like.
  [[nodiscard]] bool vouched_for(uint8_t id) const { return chosen_id_ == id; }
  // If `id` is that of a second stream of a source, one which is not decoded.
  [[nodiscard]] std::optional<Problem> undecoded_stream(uint8_t id) const;
  [[nodiscard]] bool wanted(uint8_t id) const { return chosen_id_.value_or(id) == id; }

  [[nodiscard]] bool knows_layout() const {
    return framing_ == coresight::Framing::kNone || framing_ == coresight::Framing::kMemory;
  }
  [[nodiscard]] coresight::Layout find_layout(Bytes head);
  [[nodiscard]] std::string kind(coresight::Framing framing) const;
  [[nodiscard]] SourceInfo source(coresight::Framing framing, std::optional<uint8_t> id) const;
  [[nodiscard]] std::optional<Problem> skipped_start(const coresight::Layout& layout) const;
  [[nodiscard]] Problem other_protocol(std::span<const uint8_t> ids) const;

 private:
  void find_head(uint64_t size, uint64_t record);

  std::string file_;
  std::string name_;  // of the protocol
  bool coresight_ = false;
  std::optional<coresight::Framing> framing_;
  std::optional<uint32_t> chosen_id_;
  Settings settings_;
  decltype(ProtocolType::second_stream) second_stream_ = nullptr;
  uint64_t head_ = 0;
  uint64_t ring_end_ = UINT64_MAX;
  std::shared_ptr<const Protocol> protocol_;
  std::unique_ptr<Trial> trial_;
};

}  // namespace unspool::raw
