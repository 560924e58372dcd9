// Makes a capture of what the plugin recorded.
#include "protocol/etrace/record.h"

#include <absl/strings/escaping.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/plain_text.h"
#include "capture/qemu/forms.h"
#include "capture/qemu/guest.h"
#include "capture/qemu/record_file.h"
#include "capture/system/history.h"
#include "capture/system/image_finder.h"

namespace unspool::qemu {
namespace {

using etrace::Ending;
using etrace::RecordedBlock;
using Item = RecordFile::Item;

// As Linux numbers them on x86, Arm and RISC-V.
etrace::Handler signal_handler(uint64_t number) {
  constexpr std::array kNames = {
      "SIGHUP",  "SIGINT",    "SIGQUIT", "SIGILL",   "SIGTRAP", "SIGABRT", "SIGBUS",  "SIGFPE",
      "SIGKILL", "SIGUSR1",   "SIGSEGV", "SIGUSR2",  "SIGPIPE", "SIGALRM", "SIGTERM", "SIGSTKFLT",
      "SIGCHLD", "SIGCONT",   "SIGSTOP", "SIGTSTP",  "SIGTTIN", "SIGTTOU", "SIGURG",  "SIGXCPU",
      "SIGXFSZ", "SIGVTALRM", "SIGPROF", "SIGWINCH", "SIGIO",   "SIGPWR",  "SIGSYS"};
  if (number == 0) return {};
  using Faults = etrace::Handler::Faults;
  // SIGILL, SIGBUS, SIGFPE and SIGSEGV.
  const bool is_fault = number == 4 || number == 7 || number == 8 || number == 11;
  return {static_cast<uint32_t>(number), number <= kNames.size() ? kNames[number - 1] : nullptr,
          is_fault ? Faults::kAlways : Faults::kNever};
}

std::optional<Encoding> target_encoding(std::string_view target) {
  if (target == "x86_64") return Encoding::kX86_64;
  if (target == "i386") return Encoding::kX86_32;
  if (target == "aarch64") return Encoding::kA64;
  if (target == "arm") return Encoding::kT32;
  if (target.starts_with("riscv")) return Encoding::kRiscV;
  return std::nullopt;
}

class RecordReader {
 public:
  RecordReader(const Input& input, const OpenOptions& options, CaptureData& capture)
      : name_(input.path),
        file_(name_, input.contents, input.is_mapped),
        size_(input.contents.size()),
        options_(options),
        capture_(capture),
        finder_(options, {.recording_directory = input.path.parent_path()}, capture) {}

  void read();

 private:
  [[nodiscard]] std::string target() const {
    return std::string(before_nul({file_.header.target, sizeof file_.header.target}));
  }
  ImageFinder::Found find(const Item& item);
  void read_blocks();
  void replay_machine();
  void replay_processes();
  [[nodiscard]] Ending ending(const RecordChunk& last) const;
  void add_thread(RecordFile::Flow& flow);

  std::string name_;
  RecordFile file_;
  uint64_t size_;
  OpenOptions options_;
  CaptureData& capture_;
  ImageFinder finder_;
  std::set<uint32_t> absent_;  // the first few images that were not found
  Translations translations_;
  std::optional<History> history_;
  std::map<uint32_t, int32_t> pids_;      // by process
  std::map<uint32_t, unsigned> running_;  // by process: its threads that end outside the kernel
  std::shared_ptr<etrace::Guest> guest_ = std::make_shared<etrace::Guest>();
  std::shared_ptr<std::vector<RecordedBlock>> blocks_ =
      std::make_shared<std::vector<RecordedBlock>>();
};

ImageFinder::Found RecordReader::find(const Item& item) {
  const auto mapping = item.as<RecordMapping>();
  const size_t size = std::min<size_t>(mapping.build_id_size, sizeof mapping.build_id);
  ImageFinder::Found found = finder_.find(
      item.path(), absl::BytesToHexString(std::string(as_text(Bytes(mapping.build_id, size)))));
  // The blocks have their code, so no gap would tell of it. The finder tells of a wrong file.
  constexpr size_t kMostTold = 10;
  if (found.contents.size() == 0 && absent_.size() < kMostTold &&
      absent_.insert(found.image).second &&
      capture_.code.images()[found.image].status == ImageStatus::kMissing) {
    capture_.problems.push_back({item.path(),
                                 "is missing, so its code has no names, lines or coverage",
                                 "supply the file that ran, with --symfs or --elf"});
  }
  return found;
}

void RecordReader::read_blocks() {
  blocks_->resize(file_.items.back().head.id + size_t{1});
  for (const Item& item : file_.items) {
    if (item.head.kind != kItemBlock) continue;
    const auto from = item.as<RecordBlock>();
    translations_.add({.when = item.head.id, .address = from.address, .count = from.count},
                      item.bytes.subspan(sizeof from, from.code_size));
    RecordedBlock& block = (*blocks_)[item.head.id];
    block = {.start = from.address,
             .size = static_cast<uint16_t>(translations_.all().back().size),
             .exists = true};
    for (size_t i = 0; i < block.successors.size(); ++i)
      block.successors[i] = from.successors[i] < blocks_->size() ? from.successors[i] : 0;
  }
}

// The firmware that the file names serves as if it had been given with --elf.
void RecordReader::replay_machine() {
  for (const Item& item : file_.items) {
    if (item.head.kind != kItemProgram || !options_.elfs.empty()) continue;
    const ImageFinder::Found found = find(item);
    if (found.contents.size() == 0) continue;
    capture_.code.map_elf(0, found.image);
    options_.elfs.push_back({capture_.code.images()[found.image].path});
  }
  *guest_ = describe_guest(name_, options_, capture_.code);
  // Such a QEMU also emulates the narrower members of its family.
  settle(translations_, 0, name_, capture_, *guest_);
  if (!guest_->usual) guest_->usual = target_encoding(target());
  for (const Item& item : file_.items) (*blocks_)[item.head.id].space = guest_->space(item.head.id);
}

void RecordReader::replay_processes() {
  *guest_ = describe_guest(name_, options_, capture_.code);
  const auto usual = target_encoding(target());
  guest_->usual = usual ? usual : guess_encoding(translations_, 0);
  History& history = history_.emplace(capture_);
  auto translation = translations_.all().begin();
  for (const Item& item : file_.items) {
    const uint32_t id = item.head.id;
    if (item.head.kind == kItemProcess) {
      const auto process = item.as<RecordProcess>();
      const int32_t pid = pids_[id] = static_cast<int32_t>(process.pid & INT32_MAX);
      const int32_t parent = process.parent != 0 ? pids_[process.parent] : -1;
      history.fork(id, {pid, pid}, {parent, parent});
    }
    const TaskId task{pids_[item.process], pids_[item.process]};
    const auto space = [&] { return history.place(task.tid, id).placement.space; };
    if (item.head.kind == kItemProgram) {
      history.name(id, task, std::filesystem::path(item.path()).filename());
    } else if (item.head.kind == kItemHandler) {
      const auto handler = item.as<RecordHandler>();
      guest_->add_handler(handler.address, signal_handler(handler.signal));
    } else if (item.head.kind == kItemMapping) {
      const ImageFinder::Found found = find(item);
      const auto from = item.as<RecordMapping>();
      if (found.contents.size() != 0 && from.start < from.end) {
        for (const auto& mapping :
             finder_.mappings(found, from.start, from.end - from.start, from.offset))
          history.map(id, task, mapping);
      }
    } else if (item.head.kind == kItemBlock) {
      for (const auto& mapping :
           translations_.patch(*translation, space(), name_, capture_).mappings)
        history.map(id, task, mapping);
      mark_arm_state(*translation, translations_.code(*translation), space(), capture_.code,
                     *guest_);
      ++translation;
    }
    (*blocks_)[id].space = space();
  }
}

// Which thread brought a process down is known only if the others were in the kernel.
Ending RecordReader::ending(const RecordChunk& last) const {
  if (last.state == kStateInKernel || last.state == kStateInExec)
    return {Ending::Kind::kBetweenBlocks};
  if (last.state != kStateRunning) return {Ending::Kind::kLost};
  const auto found = file_.exited.find(last.process);
  const bool exited = found != file_.exited.end() && found->second;
  const bool first = last.process == file_.items.front().head.id;
  const bool fatal = file_.header.system == 0 && !exited && running_.at(last.process) == 1;
  return {fatal ? Ending::Kind::kFatal : Ending::Kind::kInBlock, last.progress, exited,
          signal_handler(first ? file_.header.signal : 0)};
}

void RecordReader::add_thread(RecordFile::Flow& flow) {
  const RecordChunk& last = flow.last;
  Source& source = add_source(name_, "record", size_,
                              history_ ? std::nullopt : std::optional(last.tid), capture_);
  SourceInfo& info = source.info;
  info.details = {{"target", target()}};
  if (history_) {
    const int32_t pid = pids_[last.process];
    const auto tid = static_cast<int32_t>(last.tid & INT32_MAX);
    const uint64_t now = blocks_->size() + last.thread;
    if (tid != pid) history_->fork(now, {pid, tid}, {pid, pid});
    info.thread = history_->place(tid, now).placement.thread;
    info.name = fmt::format("thread{}", last.thread);
    info.details.insert(info.details.end(),
                        {{"pid", std::to_string(pid)}, {"tid", std::to_string(tid)}});
  }
  const Ending end = ending(last);
  std::optional<Fault> loss;
  if (end.kind == Ending::Kind::kLost)
    loss = {.cause = FaultCause::kLostData, .detail = "the rest of this thread's run is missing"};
  const auto bytes = std::make_shared<PlainStream>(std::move(flow.parts));
  source.recordings = {
      {bytes, etrace::make_record_protocol({guest_, blocks_, bytes, !history_, info.thread, end}),
       loss}};
}

void RecordReader::read() {
  if (file_.flows.empty() || file_.items.empty()) {
    throw Error(!file_.problems.empty() ? file_.problems.front()
                                        : Problem{name_, "holds no instruction",
                                                  "check that QEMU can run the program"});
  }
  capture_.problems.insert(capture_.problems.end(), file_.problems.begin(), file_.problems.end());
  read_blocks();
  file_.header.system != 0 ? replay_machine() : replay_processes();
  for (const auto& [number, flow] : file_.flows)
    running_[flow.last.process] += flow.last.state == kStateRunning ? 1 : 0;
  for (auto& [number, flow] : file_.flows) add_thread(flow);
  capture_.kind = "unspool recording";
  capture_.offsets_follow_time = false;
}

}  // namespace

void read_record(const Input& input, const OpenOptions& options, CaptureData& capture) {
  RecordReader(input, options, capture).read();
}

}  // namespace unspool::qemu
