// What a process says once: its blocks, its files and its signal handlers.
#include <elf.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "plugin.h"

enum { kFirstItemChunk = 16 << 10, kLargestItemChunk = 256 << 10 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct RecordChunk* chunk;  // earlier ones stay mapped, for their blocks' successors
static uint32_t used;
static uint32_t process;
static uint32_t latest;
static uint32_t child;  // during a fork

static uint32_t new_id(void) {
  return __atomic_add_fetch(&file_header->last_id, 1, __ATOMIC_RELAXED);
}

// Returns zeroed room, and holds the lock until end_item().
static void* begin_item(size_t size) {
  size = (size + 7) / 8 * 8;
  pthread_mutex_lock(&mutex);
  if (chunk == NULL || used + size > chunk->size) {
    uint32_t wanted = chunk == NULL ? kFirstItemChunk : 2 * chunk->size;
    if (wanted > kLargestItemChunk) wanted = kLargestItemChunk;
    chunk = file_add_chunk(kChunkOfItems, wanted, process);
    used = sizeof *chunk;
  }
  struct RecordItem* item = (struct RecordItem*)((char*)chunk + used);
  item->size = (uint16_t)size;
  used += item->size;
  return item;
}

static void end_item(struct RecordItem* item, enum RecordItemKind kind) {
  item->id = kind == kItemProcess ? process : new_id();
  __atomic_store_n(&item->kind, kind, __ATOMIC_RELEASE);
  __atomic_store_n(&latest, item->id, __ATOMIC_RELEASE);
  pthread_mutex_unlock(&mutex);
}

static void begin_process(uint32_t id) {
  const uint32_t parent = process;
  process = id;
  chunk = NULL;
  struct RecordProcess* item = begin_item(sizeof *item);
  item->pid = (uint32_t)getpid();
  item->parent = parent;
  end_item(&item->item, kItemProcess);
}

// The child's ID is taken first, so that it parts what the child inherits from what it does not.
static void before_fork(void) {
  pthread_mutex_lock(&mutex);
  child = new_id();
}

static void in_parent(void) { pthread_mutex_unlock(&mutex); }

static void in_child(void) {
  pthread_mutex_unlock(&mutex);
  flow_reset_all();
  begin_process(child);
}

void items_start(void) {
  begin_process(new_id());
  pthread_atfork(before_fork, in_parent, in_child);
}

void items_finish(void) { chunk->state = kStateExited; }

uint32_t items_process(void) { return process; }

uint32_t items_latest(void) { return __atomic_load_n(&latest, __ATOMIC_ACQUIRE); }

// REP or REPNE, and then MOVS, CMPS, STOS, LODS or SCAS, which have no operand bytes.
static bool is_repeated_string(const uint8_t* code, size_t size) {
  bool repeated = false;
  for (size_t i = 0; i + 1 < size; ++i) {
    const bool rep = code[i] == 0xf2 || code[i] == 0xf3;
    if (!rep && code[i] != 0x66 && code[i] != 0x67 && (code[i] & 0xf0) != 0x40) return false;
    repeated |= rep;
  }
  return repeated && code[size - 1] >= 0xa4 && code[size - 1] <= 0xaf &&
         (code[size - 1] & 0xfe) != 0xa8;
}

// Just before a page ends, QEMU looks ahead to see whether the next T32 instruction crosses into
// another, and QEMU 7.2 adds the two bytes that it saw to the instruction before. Says whether
// `size` bytes at `address` may be a T32 instruction with such a tail, or else are A32.
static bool may_have_tail(uint64_t address, const uint8_t* code, size_t size) {
  return (address + size) % 1024 == 0 && (size == 6 || (size == 4 && code[1] < 0xe8));
}

Block* items_add_block(const QemuBlock* from, enum Family family) {
  const size_t count = qemu_plugin_tb_n_insns(from);
  const uint64_t address = qemu_plugin_tb_vaddr(from);
  const QemuInstruction* final = qemu_plugin_tb_get_insn(from, count - 1);
  const uint32_t last = (uint32_t)(qemu_plugin_insn_vaddr(final) - address);
  const size_t final_size = qemu_plugin_insn_size(final);
  size_t size = last + final_size;

  struct RecordBlock* item = begin_item(sizeof *item + size);
  uint8_t* code = (uint8_t*)(item + 1);
  for (size_t i = 0; i < count; ++i) {
    const QemuInstruction* instruction = qemu_plugin_tb_get_insn(from, i);
    const size_t offset = (uint32_t)(qemu_plugin_insn_vaddr(instruction) - address);
    const size_t length = qemu_plugin_insn_size(instruction);
    if (length != 0 && offset + length <= size)
      memcpy(code + offset, qemu_plugin_insn_data(instruction), length);
  }
  const bool tail = family == kArm && may_have_tail(address + last, code + last, final_size);
  const bool surely_t32 = size != 4 * count;
  if (tail && surely_t32) size -= 2;
  item->address = address;
  item->code_size = (uint16_t)size;
  item->count = (uint16_t)count;
  end_item(&item->item, kItemBlock);

  Block* block = malloc(sizeof *block);
  if (block == NULL) abort();
  *block = (Block){.item = item,
                   .end = address + size,
                   .id = item->item.id,
                   .last = last,
                   .repeats = family == kX86 && count == 1 && is_repeated_string(code, size),
                   .may_have_tail = tail && !surely_t32};
  return block;
}

// Linkers put the note in a file's first page, so that core dumps have it.
static void find_build_id(const char* path, struct RecordMapping* item) {
  uint32_t words[1024];
  const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
  if (file < 0) return;
  const ssize_t count = pread(file, words, sizeof words, 0) / 4;
  close(file);
  if (count < 1 || memcmp(words, ELFMAG, SELFMAG) != 0) return;
  for (ssize_t i = 0; i + 4 < count; ++i) {
    const uint32_t size = words[i + 1];
    if (words[i] != 4 || words[i + 2] != NT_GNU_BUILD_ID || memcmp(&words[i + 3], "GNU", 4) != 0 ||
        size > sizeof item->build_id || size > 4 * (count - i - 4))
      continue;
    item->build_id_size = (uint8_t)size;
    memcpy(item->build_id, &words[i + 4], size);
    return;
  }
}

void items_add_file(enum RecordItemKind kind, const char* path, uint64_t start, uint64_t end,
                    uint64_t offset) {
  const size_t length = strnlen(path, 4096);
  struct RecordMapping* item = begin_item(sizeof *item + length + 1);
  item->start = start;
  item->end = end;
  item->offset = offset;
  find_build_id(path, item);
  memcpy(item + 1, path, length);
  end_item(&item->item, kind);
}

void items_add_handler(uint64_t address, uint64_t signal) {
  struct RecordHandler* item = begin_item(sizeof *item);
  item->address = address;
  item->signal = signal;
  end_item(&item->item, kItemHandler);
}
