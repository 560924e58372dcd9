#include "c/options.h"
#include "c/session.h"

using unspool::c::call;
using unspool::c::Misuse;
using unspool::c::needed;
using unspool::c::Object;
using unspool::c::parse_options;

namespace {

std::span<const uint8_t> given_bytes(const void* bytes, size_t size) {
  if (bytes == nullptr && size != 0) throw Misuse("the bytes are null");
  return {static_cast<const uint8_t*>(bytes), size};
}

// The handle is 0 after any failure, even of the session itself.
template <typename Make>
unspool_status make_handle(unspool_session* session, unspool_handle* handle, Make make) {
  if (handle != nullptr) *handle = 0;
  return call(session, [&] {
    unspool_handle& made = needed(handle);
    made = session->add(make());
  });
}

std::optional<unspool::Batch> next_batch(Object& object) {
  if (object.counting) throw Misuse("the decoder counts, and does not list; call unspool_count()");
  if (object.decoder) return object.decoder->next();
  if (!object.reader) throw Misuse("the handle is not a reader or a decoder");
  if (object.broken) throw Misuse("the reader has failed, and cannot go on");
  object.broken = true;
  const std::optional<unspool::Batch> batch = object.reader->next();
  object.broken = false;
  return batch;
}

}  // namespace

unspool_status unspool_open(unspool_session* session, const char* input, const char* const* options,
                            unspool_handle* capture) {
  return make_handle(session, capture, [&] {
    unspool::OpenOptions open;
    parse_options(options, &open, nullptr);
    return Object{.capture = unspool::Capture::open(&needed(input), open)};
  });
}

unspool_status unspool_read(unspool_session* session, unspool_handle capture,
                            const char* const* options, unspool_handle* reader) {
  return make_handle(session, reader, [&] {
    unspool::ReadOptions read;
    parse_options(options, nullptr, &read);
    return Object{.reader = session->capture(capture).read(read), .owner = capture};
  });
}

unspool_status unspool_next(unspool_session* session, unspool_handle handle, unspool_batch* batch) {
  if (batch != nullptr) *batch = {};
  return call(session, [&] {
    unspool_batch& result = needed(batch);
    const std::optional<unspool::Batch> next = next_batch(session->find(handle));
    if (!next) return false;
    result = {.elements = reinterpret_cast<const unspool_element*>(next->elements.data()),
              .size = next->elements.size(),
              .fields = reinterpret_cast<const unspool_field*>(next->side_fields.data()),
              .bytes = next->side_bytes.data(),
              .source = next->source};
    return true;
  });
}

unspool_status unspool_count(unspool_session* session, unspool_handle handle,
                             const char* const* options, const unspool_range_count** counts,
                             size_t* size) {
  return call(session, [&] {
    needed(size) = 0;
    needed(counts) = nullptr;
    Object& object = session->find(handle);
    if (object.decoder && !object.counting)
      throw Misuse("the decoder lists, and does not count; make it with counting=1");
    unspool::ReadOptions read;
    parse_options(options, nullptr, object.decoder ? nullptr : &read);
    object.counts =
        object.decoder ? object.decoder->take_counts() : session->capture(handle).count(read);
    *counts = reinterpret_cast<const unspool_range_count*>(object.counts->ranges.data());
    *size = object.counts->ranges.size();
  });
}

unspool_status unspool_account(unspool_session* session, unspool_handle handle,
                               unspool_losses* losses) {
  return call(session, [&] {
    const Object& object = session->find(handle);
    if (object.capture && !object.counts) throw Misuse("the capture has not been counted");
    const unspool::Account account = object.counts   ? object.counts->account
                                     : object.reader ? object.reader->account()
                                                     : object.decoder->account();
    needed(losses) = {account.scanned_bytes, account.faults, account.lost_bytes};
  });
}

unspool_status unspool_decoder_new(unspool_session* session, const char* const* options,
                                   unspool_code_callback read_code, void* user,
                                   unspool_handle* decoder) {
  return make_handle(session, decoder, [&] {
    unspool::StreamOptions stream;
    unspool::ReadOptions read;
    parse_options(options, &stream.open, &read, &stream.counting);
    if (read.threads > 1) throw Misuse("a decoder has one thread; make one for each");
    stream.time = read.time;
    stream.packets = read.packets;
    if (read_code != nullptr) {
      stream.read_code = [read_code, user](uint64_t address, std::span<uint8_t> into) {
        return read_code(user, address, into.data(), into.size());
      };
    }
    return Object{.decoder = unspool::StreamDecoder(stream), .counting = stream.counting};
  });
}

unspool_status unspool_add_code(unspool_session* session, unspool_handle decoder, uint64_t address,
                                const void* bytes, size_t size) {
  return call(session,
              [&] { session->decoder(decoder).add_code(address, given_bytes(bytes, size)); });
}

unspool_status unspool_feed(unspool_session* session, unspool_handle decoder, const void* bytes,
                            size_t size) {
  return call(session, [&] { session->decoder(decoder).feed(given_bytes(bytes, size)); });
}

unspool_status unspool_finish(unspool_session* session, unspool_handle decoder) {
  return call(session, [&] { session->decoder(decoder).finish(); });
}

unspool_status unspool_reset(unspool_session* session, unspool_handle decoder) {
  return call(session, [&] { session->decoder(decoder).reset(); });
}

unspool_status unspool_code_changed(unspool_session* session, unspool_handle decoder) {
  return call(session, [&] { session->decoder(decoder).code_changed(); });
}
