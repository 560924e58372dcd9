/* sum_ranges through the C API, on one thread. With a size of piece other than 0, it hands the file
 * to a decoder in those.
 *
 *   sum_ranges_c INPUT PIECE [NAME=VALUE...] */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unspool/unspool.h>

typedef struct {
  uint64_t instructions;
  uint64_t messages;
} Sums;

static void check(unspool_session* session, unspool_status status) {
  if (status >= 0) return;
  fprintf(stderr, "sum_ranges_c: %s\n", unspool_error(session));
  exit(1);
}

static Sums add(unspool_session* session, unspool_handle handle, Sums sums) {
  unspool_batch batch;
  unspool_status status;
  while ((status = unspool_next(session, handle, &batch)) == UNSPOOL_OK) {
    for (const unspool_element* each = batch.elements; each < batch.elements + batch.size; ++each) {
      if (unspool_kind(each) == UNSPOOL_RANGE)
        sums.instructions += each->as.range.count;
      else if (unspool_kind(each) == UNSPOOL_MESSAGE)
        ++sums.messages;
    }
  }
  check(session, status);
  return sums;
}

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  const size_t piece = strtoul(argv[2], NULL, 0);
  const char* const* options = (const char* const*)argv + 3;
  unspool_session* session = unspool_session_new();
  unspool_handle handle;
  Sums sums = {0, 0};
  if (piece == 0) {
    const char* const reading[] = {"jobs=1", "timestamps=0", NULL};
    unspool_handle capture;
    check(session, unspool_open(session, argv[1], options, &capture));
    check(session, unspool_read(session, capture, reading, &handle));
  } else {
    check(session, unspool_decoder_new(session, options, NULL, NULL, &handle));
    FILE* file = fopen(argv[1], "rb");
    char* bytes = malloc(piece);
    if (file == NULL || bytes == NULL) return 1;
    for (size_t size; (size = fread(bytes, 1, piece, file)) != 0;) {
      check(session, unspool_feed(session, handle, bytes, size));
      sums = add(session, handle, sums);
    }
    check(session, unspool_finish(session, handle));
    free(bytes);
    fclose(file);
  }
  sums = add(session, handle, sums);
  printf("%" PRIu64, sums.instructions);
  if (sums.messages != 0) printf(" %" PRIu64, sums.messages);
  putchar('\n');
  return unspool_session_free(&session);
}
