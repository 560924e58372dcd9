/* Takes what ran in order, and prints how many instructions and calls that was.
 *
 *   instructions samples/queens
 *   instructions trace.pt elf=program */
#include <inttypes.h>
#include <stdio.h>
#include <unspool/unspool.h>

int main(int argc, char** argv) {
  if (argc < 2) {
    fputs("usage: instructions INPUT [NAME=VALUE...]\n", stderr);
    return 2;
  }
  unspool_session* session = unspool_session_new();
  unspool_handle capture, reader;
  unspool_status status = unspool_open(session, argv[1], (const char* const*)argv + 2, &capture);
  if (status == UNSPOOL_OK) status = unspool_read(session, capture, NULL, &reader);

  uint64_t instructions = 0, calls = 0;
  unspool_batch batch;
  while (status == UNSPOOL_OK && (status = unspool_next(session, reader, &batch)) == UNSPOOL_OK) {
    for (const unspool_element* each = batch.elements; each < batch.elements + batch.size; ++each) {
      if (unspool_kind(each) == UNSPOOL_RANGE) {
        const unspool_range* range = &each->as.range;
        instructions += range->count;
        calls += (range->flags & UNSPOOL_RANGE_TAKEN) &&
                 (range->last == UNSPOOL_LAST_CALL || range->last == UNSPOOL_LAST_INDIRECT_CALL);
      } else if (unspool_kind(each) == UNSPOOL_FAULT) {
        fprintf(stderr, "%#" PRIx64 ": %s\n", unspool_offset(each),
                unspool_explain(&each->as.fault));
      }
    }
  }

  if (status < 0) {
    fprintf(stderr, "%s\n", unspool_error(session));
  } else {
    printf("%" PRIu64 " instructions, %" PRIu64 " calls\n", instructions, calls);
  }
  unspool_session_free(&session);
  return status < 0;
}
