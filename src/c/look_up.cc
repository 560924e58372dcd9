#include "c/session.h"

using unspool::c::call;
using unspool::c::needed;

namespace {

// The library's words are all literals, and so are terminated.
const char* literal(std::string_view words) { return words.empty() ? "" : words.data(); }

int64_t or_unknown(std::optional<uint32_t> number) { return number ? int64_t{*number} : -1; }

}  // namespace

unspool_status unspool_source(unspool_session* session, unspool_handle capture, uint32_t index,
                              unspool_source_info* source) {
  return call(session, [&] {
    needed(source) = {};
    const std::span<const unspool::SourceInfo> sources = session->capture(capture).sources();
    if (index >= sources.size()) return false;
    const unspool::SourceInfo& info = sources[index];
    const char* names = session->keep(info.protocol + '\0' + info.name);
    *source = {.name = names + info.protocol.size() + 1,
               .protocol = names,
               .ticks_per_second = info.ticks_per_second,
               .trace_id = or_unknown(info.trace_id),
               .cpu = or_unknown(info.cpu),
               .space = info.space,
               .thread = info.thread};
    return true;
  });
}

unspool_status unspool_thread(unspool_session* session, unspool_handle capture, uint32_t index,
                              unspool_thread_info* thread) {
  return call(session, [&] {
    needed(thread) = {};
    try {
      const unspool::Thread& found = session->capture(capture).thread(index);
      *thread = {session->keep(found.name), found.pid, found.tid};
      return true;
    } catch (const std::out_of_range&) {
      return false;
    }
  });
}

unspool_status unspool_problem(unspool_session* session, unspool_handle handle, uint32_t index,
                               const char** message) {
  return call(session, [&] {
    needed(message) = nullptr;
    const unspool::c::Object& object = session->find(handle);
    const std::span<const unspool::Problem> problems =
        object.decoder ? object.decoder->problems() : session->capture(handle).problems();
    if (index < problems.size()) *message = session->keep(problems[index].message());
    return index < problems.size();
  });
}

unspool_status unspool_symbol(unspool_session* session, unspool_handle handle, uint32_t space,
                              uint64_t address, unspool_symbol_info* symbol) {
  return call(session, [&] {
    needed(symbol) = {};
    const std::optional<unspool::Symbol> found = session->code(handle).symbol(space, address);
    if (found) *symbol = {session->keep(unspool::demangle(found->name)), found->start, found->end};
    return found.has_value();
  });
}

unspool_status unspool_line(unspool_session* session, unspool_handle handle, uint32_t space,
                            uint64_t address, const char** file, uint32_t* line) {
  return call(session, [&] {
    needed(file) = nullptr;
    needed(line) = 0;
    const std::vector<unspool::SourceFrame> frames = session->code(handle).frames(space, address);
    if (frames.empty()) return false;
    *file = session->keep(frames.front().file);
    *line = frames.front().line;
    return true;
  });
}

const char* unspool_kind_name(unsigned kind) {
  return kind <= UNSPOOL_PACKET ? literal(name(static_cast<unspool::ElementKind>(kind))) : "";
}

const char* unspool_explain(const unspool_fault* fault) {
  if (fault == nullptr) return "";
  return literal(unspool::explain(
      {.cause = static_cast<unspool::FaultCause>(fault->cause), .detail = fault->detail}));
}

const char* unspool_remedy(const unspool_fault* fault) {
  return fault != nullptr ? literal(remedy(static_cast<unspool::FaultCause>(fault->cause))) : "";
}
