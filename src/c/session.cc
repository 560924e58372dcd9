#include "c/session.h"

#include <chrono>
#include <cstdio>
#include <new>
#include <utility>

using unspool::c::call;
using unspool::c::Misuse;

// Each session counts from a place of its own, so that another's handle is not taken for its own.
unspool_session::unspool_session() {
  constexpr uint64_t kOdd = 0x9e3779b97f4a7c15;
  const auto now =
      static_cast<uint64_t>(std::chrono::steady_clock::now().time_since_epoch().count());
  latest = (now + reinterpret_cast<uintptr_t>(this)) * kOdd >> 1;
}

unspool_handle unspool_session::add(Object object) {
  objects.emplace(++latest, std::move(object));
  return latest;
}

void unspool_session::close(unspool_handle handle) {
  if (find(handle).capture)
    std::erase_if(objects, [handle](const auto& each) { return each.second.owner == handle; });
  objects.erase(handle);
}

unspool_session::Object& unspool_session::find(unspool_handle handle) {
  const auto found = objects.find(handle);
  if (found != objects.end()) return found->second;
  throw Misuse(handle == 0 ? "the handle is null"
                           : "the handle or its capture is closed, or it is of another session");
}

const unspool::Capture& unspool_session::capture(unspool_handle handle) {
  const Object& object = find(handle);
  if (!object.capture) throw Misuse("the handle is not a capture");
  return *object.capture;
}

unspool::StreamDecoder& unspool_session::decoder(unspool_handle handle) {
  Object& object = find(handle);
  if (!object.decoder) throw Misuse("the handle is not a decoder");
  return *object.decoder;
}

const unspool::Code& unspool_session::code(unspool_handle handle) {
  const Object& object = find(handle);
  return object.decoder ? object.decoder->code() : capture(handle).code();
}

unspool_status unspool_session::fail() noexcept {
  const auto failed = [this](unspool_status status, const char* words) {
    std::snprintf(message.data(), message.size(), "%s", words);
    return status;
  };
  try {
    throw;
  } catch (const unspool::Error& error) {
    return failed(UNSPOOL_BAD_INPUT, error.what());
  } catch (const Misuse& error) {
    return failed(UNSPOOL_MISUSE, error.what());
  } catch (const std::bad_alloc&) {
    return failed(UNSPOOL_NO_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return failed(UNSPOOL_FAILED, error.what());
  } catch (...) {
    return failed(UNSPOOL_FAILED, "a callback threw an exception");
  }
}

unspool_session* unspool_session_new() { return new (std::nothrow) unspool_session; }

unspool_status unspool_session_free(unspool_session** session) {
  if (session == nullptr || *session == nullptr || (*session)->busy.exchange(true))
    return UNSPOOL_MISUSE;
  delete std::exchange(*session, nullptr);
  return UNSPOOL_OK;
}

const char* unspool_error(const unspool_session* session) {
  if (session == nullptr) return "the session is null";
  return session->busy ? "the session is in another call" : session->message.data();
}

unspool_status unspool_close(unspool_session* session, unspool_handle handle) {
  return call(session, [&] { session->close(handle); });
}
