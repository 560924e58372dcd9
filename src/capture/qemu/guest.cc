#include "capture/qemu/guest.h"

#include <absl/strings/match.h>
#include <absl/strings/str_join.h>
#include <elf.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "capture/configure.h"
#include "capture/raw/arm_profile.h"
#include "code/isa/riscv.h"
#include "protocol/etm4/exceptions.h"

namespace unspool::qemu {
namespace {

std::optional<Encoding> read_choice(const Settings& settings) {
  const std::optional<std::string> text = settings.text("ISA");
  if (!text) return std::nullopt;
  std::vector<std::string> names;
  for (auto isa = Isa::kA64; is_walked(isa); isa = static_cast<Isa>(static_cast<int>(isa) + 1))
    names.emplace_back(name(isa));
  names.insert(names.end(), {"words", "riscv"});
  for (size_t i = 0; i < names.size(); ++i)
    if (absl::EqualsIgnoreCase(*text, names[i])) return static_cast<Encoding>(i);
  throw Error({settings.place(), fmt::format("ISA is \"{}\", which is no instruction set", *text),
               "use one of " + absl::StrJoin(names, ", ")});
}

std::optional<Encoding> encoding_for(const ElfFile& elf) {
  constexpr auto kOfWords = std::to_array<uint16_t>(
      {EM_MICROBLAZE, EM_MIPS, EM_PPC, EM_PPC64, EM_SPARC, EM_SPARC32PLUS, EM_SPARCV9, EM_ALPHA,
       EM_PARISC, EM_OPENRISC, EM_ALTERA_NIOS2, EM_LOONGARCH});
  if (is_walked(elf.isa())) return encoding_of(elf.isa());
  if (elf.machine() == EM_RISCV) return Encoding::kRiscV;
  if (std::ranges::count(kOfWords, elf.machine()) != 0) return Encoding::kWords;
  return std::nullopt;
}

// A Cortex-M's vector table starts its firmware, and ends where the words stop being Thumb
// addresses. It is read from exception 2 on: the first two words serve a reset.
void add_vectors(uint64_t table, const CodeMap& code, etrace::Guest& guest) {
  constexpr uint32_t kFirstInterrupt = 16;
  constexpr uint32_t kMostVectors = 512;
  const Bytes words = code.bytes(0, table);
  for (uint32_t number = 2; number < std::min<size_t>(kMostVectors, words.size() / 4); ++number) {
    const auto vector = load<uint32_t>(&words[4 * number]);
    if (vector == 0) continue;
    if (!bit(vector, 0) || code.bytes(0, vector).empty()) {
      if (number >= kFirstInterrupt) return;
      continue;  // vendors keep checksums in the reserved ones
    }
    // ETMv4, whose names these are, numbers interrupts past the eighth apart.
    const uint32_t type = number < kFirstInterrupt + 8 ? number : 0x200 + number - kFirstInterrupt;
    using Faults = etrace::Handler::Faults;
    const bool is_fault = number >= 3 && number <= 7;  // HardFault to SecureFault
    guest.add_handler(vector - 1, {number, etm4::exception_name(etm4::Profile::kM, type),
                                   is_fault ? Faults::kAlways : Faults::kNever});
  }
}

enum class Fit : uint8_t { kNone, kStraight, kEndsInBranch };

// How well bytes pass for one of QEMU's blocks, which has no branch before its end.
Fit fit(Isa isa, const Translation& translation, Bytes bytes) {
  if (isa <= Isa::kA32 && translation.address % 4 != 0) return Fit::kNone;
  uint32_t count = 0;
  bool branch = false;
  for (uint64_t address = translation.address; !bytes.empty(); ++count) {
    const Instruction instruction = classify(isa, bytes, address);
    if (branch || instruction.validity != Validity::kValid) return Fit::kNone;
    branch = is_branch(instruction.kind);
    address += instruction.size;
    bytes = bytes.subspan(instruction.size);
  }
  if (translation.count != 0 && translation.count != count) return Fit::kNone;
  return branch ? Fit::kEndsInBranch : Fit::kStraight;
}

bool fits_riscv(Bytes bytes) {
  while (const uint8_t size = riscv_size(bytes)) bytes = bytes.subspan(size);
  return bytes.empty();
}

bool is_arm(std::optional<Encoding> encoding) {
  return encoding == Encoding::kA32 || encoding == Encoding::kT32;
}

}  // namespace

etrace::Guest describe_guest(const std::string& file, const OpenOptions& options,
                             const CodeMap& code, std::optional<Settings> settings) {
  if (!options.framing.empty() && !absl::EqualsIgnoreCase(options.framing, "none"))
    throw Error({file, "a QEMU trace does not come in CoreSight frames", "leave --framing out"});
  settings = with_user_settings(settings.value_or(Settings(file)), options);
  etrace::Guest guest{.chosen = read_choice(*settings)};
  refuse_unread(*settings, options, "a QEMU trace");

  for (const ImageOption& image : options.elfs) {
    const std::optional<ElfFile> elf = ElfFile::open(Buffer::map(image.path));
    if (!elf) continue;
    const std::optional<Encoding> encoding = encoding_for(*elf);
    if (!encoding && !guest.chosen) {
      throw Error({image.path,
                   fmt::format("is for ELF machine {}, whose instructions' lengths are not known",
                               elf->machine()),
                   "if each has four bytes, give --set ISA=words"});
    }
    if (!guest.usual) guest.usual = encoding;
    if (raw::arm_profile(*elf) != 'M' || elf->segments().empty()) continue;
    // The lowest segment may begin with the ELF header, so the lowest section is what counts.
    uint64_t table = UINT64_MAX;
    for (const ElfSection& section : elf->sections()) {
      if ((section.flags & SHF_ALLOC) != 0 && (section.flags & SHF_WRITE) == 0 && section.size != 0)
        table = std::min(table, section.address);
    }
    if (!image.address) add_vectors(table, code, guest);
  }
  return guest;
}

std::optional<Encoding> guess_encoding(const Translations& translations, unsigned bits) {
  constexpr size_t kMostExamined = 256;
  const auto examined =
      std::span(translations.all()).first(std::min(kMostExamined, translations.all().size()));
  if (examined.empty()) return std::nullopt;
  const auto votes = [&](auto&& passes) {
    return static_cast<size_t>(std::ranges::count_if(
        examined, [&](const Translation& each) { return passes(each, translations.code(each)); }));
  };

  std::optional<Encoding> best;
  size_t most = examined.size() / 2;
  for (const Isa isa : {Isa::kA64, Isa::kA32, Isa::kX86_64, Isa::kX86_32}) {
    if (bits == 32 && (isa == Isa::kA64 || isa == Isa::kX86_64)) continue;
    const size_t count = votes([isa](const Translation& each, Bytes code) {
      return fit(isa, each, code) == Fit::kEndsInBranch ||
             (isa == Isa::kA32 && fit(Isa::kT32, each, code) == Fit::kEndsInBranch);
    });
    if (count > most) best = encoding_of(isa);
    most = std::max(most, count);
  }
  if (best) return best;
  const auto of_words = [](const Translation& each, Bytes code) {
    return (each.address | code.size()) % 4 == 0 &&
           (each.count == 0 || each.count == code.size() / 4);
  };
  if (votes(of_words) == examined.size()) return Encoding::kWords;
  if (votes([](const Translation&, Bytes code) { return fits_riscv(code); }) == examined.size())
    return Encoding::kRiscV;
  return std::nullopt;
}

// Inside a function that has a symbol, the image knows best. A stripped one only knows the state
// of the nearest function that it exports.
void mark_arm_state(const Translation& translation, Bytes bytes, SpaceId space, const CodeMap& code,
                    etrace::Guest& guest) {
  const uint64_t address = translation.address;
  const std::optional<Encoding> assumed = guest.encoding(code, space, address);
  if (guest.chosen || !is_arm(assumed)) return;
  const Encoding other = assumed == Encoding::kA32 ? Encoding::kT32 : Encoding::kA32;
  if (translation.encoding) {
    if (translation.encoding == other) guest.add_mark(address, {space, other});
    return;
  }
  const Fit as_assumed = fit(isa_of(*assumed), translation, bytes);
  if (as_assumed == Fit::kEndsInBranch || fit(isa_of(other), translation, bytes) <= as_assumed)
    return;
  if (as_assumed == Fit::kNone || !code.symbol(space, address))
    guest.add_mark(address, {space, other});
}

void settle(Translations& translations, unsigned bits, const std::string& file,
            CaptureData& capture, etrace::Guest& guest) {
  translations.map_in_order(file, capture, guest);
  if (!guest.usual) guest.usual = guess_encoding(translations, bits);
  for (const Translation& each : translations.all())
    mark_arm_state(each, translations.code(each), guest.space(each.when), capture.code, guest);
}

}  // namespace unspool::qemu
