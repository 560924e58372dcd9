#include <memory>
#include <string>
#include <string_view>

#include "replay/packets.h"
#include "replay/requests.h"
#include "unspool/replay.h"

namespace unspool {

// Frames and acknowledgements, around Requests.
class GdbStub::State {
 public:
  State(const Capture& capture, const ReadOptions& options)
      : requests(capture, options), greeting(requests.session().greeting()) {}

  // With `flooded`, a request is refused, and no reply is repeated.
  std::string take(char byte, bool flooded) {
    using Found = replay::PacketReader::Found;
    const Found found = reader_.take(byte);
    if (found == Found::kInterrupt) requests.interrupt();
    if (found == Found::kNothing || found == Found::kInterrupt) return "";
    if (found == Found::kRepeat) return acknowledges_ && !flooded ? last_ : "";
    if (found == Found::kBadChecksum && acknowledges_) return "-";

    const std::string acknowledgement = acknowledges_ ? "+" : "";
    if (found != Found::kPacket || flooded) return acknowledgement + send({"E01"});
    if (reader_.data() != "QStartNoAckMode")
      return acknowledgement + send(requests.answer(reader_.data()));
    acknowledges_ = false;
    return acknowledgement + send({"OK"});
  }

  std::string send(const replay::Requests::Replies& replies) {
    std::string bytes;
    for (const std::string& reply : replies) bytes += last_ = replay::framed(reply);
    return bytes;
  }

  replay::Requests requests;
  std::string greeting;

 private:
  replay::PacketReader reader_;
  bool acknowledges_ = true;
  std::string last_;  // packet that was sent
};

GdbStub::GdbStub(const Capture& capture, const ReadOptions& options)
    : state_(std::make_unique<State>(capture, options)) {}
GdbStub::GdbStub(GdbStub&&) noexcept = default;
GdbStub& GdbStub::operator=(GdbStub&&) noexcept = default;
GdbStub::~GdbStub() = default;

std::string GdbStub::receive(std::string_view bytes) {
  // GDB awaits each reply. A peer that does not could ask for 128 KiB with every byte.
  constexpr size_t kMostUnawaited = 1 << 20;
  std::string reply;
  for (const char byte : bytes) {
    if (finished()) break;
    reply += state_->take(byte, reply.size() >= kMostUnawaited);
  }
  return reply;
}

std::string GdbStub::run() { return state_->send(state_->requests.run()); }

bool GdbStub::running() const { return state_->requests.running(); }

bool GdbStub::finished() const { return state_->requests.finished(); }

std::string GdbStub::greeting() const { return state_->greeting; }

std::string_view gdb_script() {
  return
#include "replay/unspool_gdb.inc"
      ;
}

}  // namespace unspool
