#include "base/buffer.h"

#include <absl/base/config.h>
#include <absl/cleanup/cleanup.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "unspool/error.h"

#ifdef ABSL_HAVE_ADDRESS_SANITIZER
#include <sanitizer/asan_interface.h>
#endif

namespace unspool {
namespace {

[[noreturn]] void cannot_read(const std::string& path) {
  throw Error({path, "cannot be read: " + std::generic_category().message(errno),
               "check the path and its permissions"});
}

// The rest of a file's last page can be read, so the address sanitizer has to be told of the end.
void guard_last_page([[maybe_unused]] Bytes file, [[maybe_unused]] bool guarded) {
#ifdef ABSL_HAVE_ADDRESS_SANITIZER
  const uint8_t* end = file.data() + file.size();
  const size_t rest = -file.size() % static_cast<size_t>(getpagesize());
  (guarded ? __asan_poison_memory_region : __asan_unpoison_memory_region)(end, rest);
#endif
}

}  // namespace

Buffer::Buffer(std::vector<uint8_t> bytes) {
  auto owner = std::make_shared<const std::vector<uint8_t>>(std::move(bytes));
  bytes_ = *owner;
  owner_ = std::move(owner);
}

Buffer Buffer::map(const std::string& path) {
  // Merely opening a device can have effects, so look first.
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) cannot_read(path);
  if (!S_ISREG(status.st_mode)) throw Error({path, "is not a regular file", "name a file"});

  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) cannot_read(path);
  const absl::Cleanup closer = [descriptor] { close(descriptor); };
  if (fstat(descriptor, &status) != 0) cannot_read(path);

  Buffer buffer;
  const auto size = static_cast<size_t>(status.st_size);
  if (size == 0) return buffer;
  void* memory = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (memory == MAP_FAILED) cannot_read(path);
  buffer.bytes_ = {static_cast<const uint8_t*>(memory), size};
  guard_last_page(buffer.bytes_, true);
  buffer.owner_ = std::shared_ptr<void>(memory, [bytes = buffer.bytes_](void* at) {
    guard_last_page(bytes, false);
    munmap(at, bytes.size());
  });
  return buffer;
}

Buffer Buffer::part(uint64_t offset, uint64_t size) const {
  Buffer result = *this;
  offset = std::min<uint64_t>(offset, bytes_.size());
  result.bytes_ = bytes_.subspan(offset, std::min<uint64_t>(size, bytes_.size() - offset));
  return result;
}

}  // namespace unspool
