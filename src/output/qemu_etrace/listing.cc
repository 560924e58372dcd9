#include <absl/container/flat_hash_map.h>
#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <algorithm>

#include "base/plain_text.h"
#include "capture/live/listener.h"
#include "code/code_map.h"
#include "code/disassembler.h"
#include "code/isa/riscv.h"
#include "output/put.h"
#include "output/qemu_etrace/packet_fields.h"
#include "unspool/qemu_etrace.h"
#include "unspool/text.h"

namespace unspool::qemu_etrace {
namespace {

Isa isa_of_machine(std::string_view machine) {
  if (machine.starts_with("aarch64") || machine == "arm64") return Isa::kA64;
  if (machine.starts_with("thumb") ||
      (machine.starts_with("arm") && machine.find("-m") != machine.npos))
    return Isa::kT32;
  if (machine.starts_with("arm")) return Isa::kA32;
  if (machine.find("x86-64") != machine.npos || machine == "x86_64") return Isa::kX86_64;
  if (machine.starts_with("i386")) return Isa::kX86_32;
  return machine == "i8086" ? Isa::kX86_16 : Isa::kUnknown;
}

std::string name_in(Bytes bytes) { return printable(before_nul(as_text(bytes))); }

class HumanListing final : public Listing {
 public:
  HumanListing(const Capture& capture, Sink& sink, const Machines& machines)
      : code_(CodeMap::of(capture.code())),
        sink_(sink),
        machines_{absl::AsciiStrToLower(machines.guest), absl::AsciiStrToLower(machines.host)} {}

  void write(const Batch& batch) override {
    for (const Element& element : batch.elements) {
      if (element.kind() != ElementKind::kPacket) continue;
      const Packet& packet = element.packet();
      write(packet.name, PacketFields(batch, packet), batch.bytes(packet.bytes));
    }
  }
  [[nodiscard]] bool answered() const override { return true; }

 private:
  void write(std::string_view name, const PacketFields& field, Bytes bytes) {
    if (name == "ENTRY") {
      const uint64_t start = field["start"];
      const std::string& symbol = symbol_at(start);
      sink_ << "E" << BareHex{field["unit"]} << " " << BareHex{start} << " "
            << BareHex{field["end"]} << (symbol.empty() ? "" : " ") << symbol << "\n";
    } else if (name == "PC") {
      const uint64_t pc = field["address"];
      const uint8_t size = code_.instruction(0, code_.isa(0, pc), pc).size;
      sink_ << "Trace 0 " << BareHex{pc} << " - " << BareHex{pc + (size != 0 ? size : 4)} << " "
            << symbol_at(pc) << "\n";
    } else if (name == "ARCH") {
      sink_ << fmt::format("guest arch={} {}bit\nhost arch={} {}bit\n", field["guest"],
                           field["guest_bits"], field["host"], field["host_bits"]);
    } else if (name == "MEM") {
      sink_ << fmt::format("M{} {} {} {:x} {:x}\n", field["unit"], field["time"],
                           field["write"] != 0 ? 'w' : 'r', field["physical"],
                           field["value"] & low_mask(8 * static_cast<unsigned>(field["size"])));
    } else if (name == "EVENT" || name == "OLD_EVENT") {
      const Bytes names = bytes.subspan(field["names_at"]);
      sink_ << fmt::format("EV {} {} {}.{} {}\n", field["time"], field["unit"],
                           name_in(names.first(field["device_size"])),
                           name_in(names.subspan(field["device_size"], field["name_size"])),
                           field["value"]);
    } else if (name == "NOTE") {
      write_note(as_text(bytes.last(field["size"])));
    } else if (name == "TB") {
      write_translation(field, bytes);
    }
  }

  const std::string& symbol_at(uint64_t address) {
    constexpr size_t kMostKept = 1 << 20;
    if (symbols_.size() == kMostKept) symbols_.clear();
    const auto [entry, is_new] = symbols_.try_emplace(address);
    if (is_new)
      if (const auto symbol = code_.symbol(0, address))
        entry->second = printable(demangle(symbol->name));
    return entry->second;
  }

  // It keeps its own line ends and tabs.
  void write_note(std::string_view text) {
    while (!text.empty()) {
      const size_t plain = std::min(text.find_first_of("\n\t"), text.size());
      sink_ << printable(text.substr(0, plain)) << text.substr(plain, 1);
      text.remove_prefix(std::min(plain + 1, text.size()));
    }
  }

  void write_translation(const PacketFields& field, Bytes packet) {
    constexpr size_t kBeforeCode = 40;
    const Bytes code = packet.subspan(kBeforeCode);
    if (!machines_.guest.empty()) {
      sink_ << fmt::format("guest virt={:x} phys={:x}\n", field["virtual"], field["physical"]);
      // The packet does not say whether Arm code is Thumb, but the ELF file may.
      Isa isa = isa_of_machine(machines_.guest);
      if (isa == Isa::kA32 && code_.isa(0, field["virtual"]) == Isa::kT32) isa = Isa::kT32;
      write_code(machines_.guest, isa, code.first(field["guest_size"]), field["virtual"]);
    }
    if (!machines_.host.empty()) {
      sink_ << "host\n";
      write_code(machines_.host, isa_of_machine(machines_.host),
                 code.subspan(field["guest_size"], field["host_size"]), field["host"]);
    }
  }

  void write_code(std::string_view machine, Isa isa, Bytes code, uint64_t address) {
    for (size_t at = 0, size = 0; at < code.size(); at += size) {
      const Bytes rest = code.subspan(at);
      size = is_walked(isa)                 ? classify(isa, rest, address + at).size
             : machine.starts_with("riscv") ? riscv_size(rest)
                                            : 4;
      sink_ << BareHex{address + at} << "\t";
      if (size == 0 || !is_walked(isa)) {
        size = size == 0 ? rest.size() : std::min(size, rest.size());
        sink_ << ".bytes\t" << HexBytes{rest.first(size)} << "\n";
        continue;
      }
      std::string text = disassembler_.text(
          isa, rest, address + at, code.first(at).last(std::min(at, Disassembler::kLookBack)));
      if (const size_t space = text.find(' '); space != std::string::npos) text[space] = '\t';
      sink_ << text << "\n";
    }
    sink_ << "\n";
  }

  const CodeMap& code_;
  Sink& sink_;
  Machines machines_;
  Disassembler disassembler_;
  absl::flat_hash_map<uint64_t, std::string> symbols_;
};

class PacketCopy final : public Listing {
 public:
  explicit PacketCopy(Sink& sink) : sink_(sink) {}

  void write(const Batch& batch) override {
    for (const Element& element : batch.elements)
      if (element.kind() == ElementKind::kPacket) sink_.write(batch.text(element.packet().bytes));
  }
  [[nodiscard]] bool answered() const override { return true; }

 private:
  Sink& sink_;
};

}  // namespace

std::unique_ptr<Listing> human_listing(const Capture& capture, Sink& sink,
                                       const Machines& machines) {
  return std::make_unique<HumanListing>(capture, sink, machines);
}

std::unique_ptr<Listing> packet_copy(Sink& sink) { return std::make_unique<PacketCopy>(sink); }

int open_socket(const std::string& name) { return live::meet_peer(name); }

}  // namespace unspool::qemu_etrace
