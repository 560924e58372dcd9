/* unspool from C (C99), and from any language that can call C.
 *
 *   unspool_session* session = unspool_session_new();
 *   unspool_handle capture, reader;
 *   unspool_batch batch;
 *   unspool_open(session, "snapshot/", NULL, &capture);
 *   unspool_read(session, capture, NULL, &reader);
 *   while (unspool_next(session, reader, &batch) == UNSPOOL_OK) ...
 *   unspool_session_free(&session);
 *
 * No struct here changes its size or layout, and no constant its value. A later library may give
 * kinds, flags and other values that this header lacks: pass over them. unspool/element.h says what
 * the elements mean. */
#ifndef UNSPOOL_UNSPOOL_H_
#define UNSPOOL_UNSPOOL_H_

#include <stddef.h>
#include <stdint.h>

#include "unspool/unspool_element.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Owns the handles and the latest message. It serves one call at a time, so each thread has its
 * own. */
typedef struct unspool_session unspool_session;
/* A capture, a reader or a decoder of one session. It is never 0, and never used again. */
typedef uint64_t unspool_handle;

/* Failures are negative. */
typedef int unspool_status;
enum {
  UNSPOOL_OK = 0,
  UNSPOOL_END = 1,        /* there is no more, or no such thing */
  UNSPOOL_BAD_INPUT = -1, /* a file or a setting cannot be used */
  UNSPOOL_MISUSE = -2, /* a null pointer, a wrong option, a closed handle or one of another kind */
  UNSPOOL_NO_MEMORY = -3,
  UNSPOOL_FAILED = -4
};

#pragma GCC visibility push(default)

/* Null if there is no memory. */
unspool_session* unspool_session_new(void);
/* Closes its handles, and sets `*session` to null. */
unspool_status unspool_session_free(unspool_session** session);
/* The place, cause and remedy of the latest failure. Never null. */
const char* unspool_error(const unspool_session* session);
/* Any handle. A capture's readers are closed with it. */
unspool_status unspool_close(unspool_session* session, unspool_handle handle);

/* Options are null, or strings "NAME=VALUE" with a null after them. They follow the command's:
 *
 *   to open   elf=FILE[@ADDRESS] raw=FILE@ADDRESS symfs=DIR protocol=NAME framing=NAME
 *             set=NAME=VALUE buffer=NAME trace-id=N cpu=N pid=N tid=N
 *             time=START,END from=N to=N last=N
 *   to read   jobs=N timestamps=0 packets=1
 *
 * A handle that could not be made is 0. */
unspool_status unspool_open(unspool_session* session, const char* input, const char* const* options,
                            unspool_handle* capture);
unspool_status unspool_read(unspool_session* session, unspool_handle capture,
                            const char* const* options, unspool_handle* reader);

/* Consecutive elements of one source, where the decoder made them. */
typedef struct unspool_batch {
  const unspool_element* elements;
  size_t size;
  const unspool_field* fields; /* what slices are parts of */
  const uint8_t* bytes;
  uint32_t source; /* a reader's: an index for unspool_source(); a decoder's: the trace ID, or 0 */
} unspool_batch;

/* Of a reader or a listing decoder. The batch is valid until that handle is next used, other than
 * to look something up. A decoder gives UNSPOOL_END when it needs more bytes. */
unspool_status unspool_next(unspool_session* session, unspool_handle handle, unspool_batch* batch);

typedef struct unspool_range_count {
  unspool_range range;
  uint32_t space;
  uint64_t count;
} unspool_range_count;

/* How often each range ran, which is far quicker than reading them: in a capture, or in what a
 * counting decoder was fed since the last call. Valid until the handle is counted again or closed.
 */
unspool_status unspool_count(unspool_session* session, unspool_handle handle,
                             const char* const* options, const unspool_range_count** counts,
                             size_t* size);

typedef struct unspool_losses {
  uint64_t scanned_bytes;
  uint64_t faults;
  uint64_t lost_bytes;
} unspool_losses;

/* Of what a reader or a listing decoder has given, or else of the latest unspool_count(). */
unspool_status unspool_account(unspool_session* session, unspool_handle handle,
                               unspool_losses* losses);

/* A decoder takes bare trace in pieces, one trace after another, and keeps what it has learnt about
 * the code. unspool/stream_decoder.h has the details.
 *
 * The callback copies up to `size` bytes of code from `address` on, which all lie in one page of
 * 4 KiB, and returns how many; 0 or (size_t)-1 if there is none there. Any other number past `size`
 * fails the call, and abandons the trace. It cannot use the session. */
typedef size_t (*unspool_code_callback)(void* user, uint64_t address, uint8_t* into, size_t size);

/* It takes the options to open and to read, and counting=1. It needs protocol=NAME. `read_code` may
 * be null. */
unspool_status unspool_decoder_new(unspool_session* session, const char* const* options,
                                   unspool_code_callback read_code, void* user,
                                   unspool_handle* decoder);
/* Both copy the bytes. */
unspool_status unspool_add_code(unspool_session* session, unspool_handle decoder, uint64_t address,
                                const void* bytes, size_t size);
unspool_status unspool_feed(unspool_session* session, unspool_handle decoder, const void* bytes,
                            size_t size);
/* Ends the trace. The next byte starts another. */
unspool_status unspool_finish(unspool_session* session, unspool_handle decoder);
/* Abandons the trace, and what has yet to be read of it. */
unspool_status unspool_reset(unspool_session* session, unspool_handle decoder);
/* The callback would now answer otherwise. */
unspool_status unspool_code_changed(unspool_session* session, unspool_handle decoder);

/* Look-ups. Each gives UNSPOOL_END if there is no such thing. Their strings are as the input had
 * them, and are valid until the session's next look-up. */

typedef struct unspool_source_info {
  const char* name;
  const char* protocol;
  uint64_t ticks_per_second; /* 0 if unknown */
  int64_t trace_id;          /* these two are -1 if unknown */
  int64_t cpu;
  uint32_t space; /* these two hold until the first context */
  uint32_t thread;
} unspool_source_info;

typedef struct unspool_thread_info {
  const char* name;
  int32_t pid;
  int32_t tid;
} unspool_thread_info;

typedef struct unspool_symbol_info {
  const char* name; /* demangled */
  uint64_t start;
  uint64_t end;
} unspool_symbol_info;

unspool_status unspool_source(unspool_session* session, unspool_handle capture, uint32_t index,
                              unspool_source_info* source);
unspool_status unspool_thread(unspool_session* session, unspool_handle capture, uint32_t index,
                              unspool_thread_info* thread);
/* These three take a capture or a decoder. A problem is something wrong that did not stop it. */
unspool_status unspool_problem(unspool_session* session, unspool_handle handle, uint32_t index,
                               const char** message);
unspool_status unspool_symbol(unspool_session* session, unspool_handle handle, uint32_t space,
                              uint64_t address, unspool_symbol_info* symbol);
unspool_status unspool_line(unspool_session* session, unspool_handle handle, uint32_t space,
                            uint64_t address, const char** file, uint32_t* line);

/* Constant strings; "" for a null or a value that there is not. */
const char* unspool_kind_name(unsigned kind);
const char* unspool_explain(const unspool_fault* fault);
const char* unspool_remedy(const unspool_fault* fault);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
