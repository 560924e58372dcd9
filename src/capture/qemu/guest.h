// Works out what QEMU's traces leave unsaid about the guest.
#pragma once

#include <optional>
#include <string>

#include "capture/qemu/translations.h"
#include "protocol/settings.h"
#include "unspool/options.h"

namespace unspool::qemu {

// With what the user has set, and what the ELF files that they gave say. `settings` may have
// been asked for the caller's own. Throws Error.
[[nodiscard]] etrace::Guest describe_guest(const std::string& file, const OpenOptions& options,
                                           const CodeMap& code,
                                           std::optional<Settings> settings = std::nullopt);
// The encoding that most of the code makes sense in. `bits` is 32, 64, or 0 if unknown.
[[nodiscard]] std::optional<Encoding> guess_encoding(const Translations& translations,
                                                     unsigned bits);
// Notes whether a block of 32-bit Arm code is A32 or T32, if its image would suggest the other.
void mark_arm_state(const Translation& translation, Bytes bytes, SpaceId space, const CodeMap& code,
                    etrace::Guest& guest);
// For a trace of one machine's memory: maps its code, and settles the encodings.
void settle(Translations& translations, unsigned bits, const std::string& file,
            CaptureData& capture, etrace::Guest& guest);

}  // namespace unspool::qemu
