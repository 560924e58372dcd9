/* The elements of unspool/element.h, as C sees the same bytes. unspool/unspool.h includes this.
 * Bits of `flags` that have no name here may have any value. */
#ifndef UNSPOOL_UNSPOOL_ELEMENT_H_
#define UNSPOOL_UNSPOOL_ELEMENT_H_

#include <stdint.h>

typedef struct unspool_slice {
  uint32_t first;
  uint32_t size;
} unspool_slice;

enum {
  UNSPOOL_ISA_A64,
  UNSPOOL_ISA_A32,
  UNSPOOL_ISA_T32,
  UNSPOOL_ISA_X86_16,
  UNSPOOL_ISA_X86_32,
  UNSPOOL_ISA_X86_64,
  UNSPOOL_ISA_THUMBEE,
  UNSPOOL_ISA_JAZELLE,
  UNSPOOL_ISA_CUSTOM,
  UNSPOOL_ISA_UNKNOWN
};
enum {
  UNSPOOL_LAST_OTHER,
  UNSPOOL_LAST_JUMP,
  UNSPOOL_LAST_CALL,
  UNSPOOL_LAST_INDIRECT_JUMP,
  UNSPOOL_LAST_INDIRECT_CALL,
  UNSPOOL_LAST_RETURN,
  UNSPOOL_LAST_EXCEPTION_RETURN,
  UNSPOOL_LAST_FAR_JUMP,
  UNSPOOL_LAST_FAR_CALL,
  UNSPOOL_LAST_INSTRUCTION_BARRIER,
  UNSPOOL_LAST_DATA_BARRIER,
  UNSPOOL_LAST_WAIT,
  UNSPOOL_LAST_TRANSACTION_START
};
enum {
  UNSPOOL_RANGE_CONDITIONAL = 1,
  UNSPOOL_RANGE_TAKEN = 2,
  UNSPOOL_RANGE_NO_PATH = 4,
  UNSPOOL_RANGE_SAMPLE = 8
};
typedef struct unspool_range {
  uint64_t start;
  uint64_t end; /* exclusive */
  uint32_t count;
  uint8_t isa;
  uint8_t last;
  uint8_t last_size;
  uint8_t flags;
} unspool_range;

enum {
  UNSPOOL_SECURITY_UNKNOWN,
  UNSPOOL_SECURITY_SECURE,
  UNSPOOL_SECURITY_NON_SECURE,
  UNSPOOL_SECURITY_ROOT,
  UNSPOOL_SECURITY_REALM
};
enum {
  UNSPOOL_CONTEXT_HAS_EXCEPTION_LEVEL = 1,
  UNSPOOL_CONTEXT_HAS_CONTEXT_ID = 2,
  UNSPOOL_CONTEXT_HAS_VMID = 4,
  UNSPOOL_CONTEXT_THUMB = 8
};
typedef struct unspool_context {
  uint64_t context_id;
  uint32_t vmid;
  uint32_t thread; /* for unspool_thread() */
  uint32_t space;  /* for unspool_symbol() */
  uint8_t exception_level;
  uint8_t security;
  uint8_t width;
  uint8_t flags;
} unspool_context;

enum {
  UNSPOOL_EXCEPTION_HAS_NUMBER = 1,
  UNSPOOL_EXCEPTION_HAS_RETURN_ADDRESS = 2,
  UNSPOOL_EXCEPTION_TAIL_CHAINED = 4,
  UNSPOOL_EXCEPTION_DATA_MARKER = 8,
  UNSPOOL_EXCEPTION_AT_BRANCH_TARGET = 16
};
typedef struct unspool_exception {
  uint64_t return_address;
  const char* name; /* may be null */
  uint32_t number;
  uint8_t flags;
} unspool_exception;

typedef struct unspool_exception_return {
  uint32_t number;
  uint8_t has_number;
} unspool_exception_return;

enum { UNSPOOL_TIME_TIMESTAMP, UNSPOOL_TIME_CYCLES, UNSPOOL_TIME_FREQUENCY, UNSPOOL_TIME_MARKER };
enum {
  UNSPOOL_TIME_HAS_CYCLES = 1,
  UNSPOOL_TIME_FREQUENCY_CHANGED = 2,
  UNSPOOL_TIME_ESTIMATED = 4,
  UNSPOOL_TIME_ATTACHED = 8
};
typedef struct unspool_time {
  uint64_t value;
  uint64_t cycles;
  uint8_t kind;
  uint8_t flags;
} unspool_time;

enum { UNSPOOL_BOUNDARY_ON, UNSPOOL_BOUNDARY_OFF, UNSPOOL_BOUNDARY_END };
enum {
  UNSPOOL_REASON_FILTER,
  UNSPOOL_REASON_OVERFLOW,
  UNSPOOL_REASON_DEBUG,
  UNSPOOL_REASON_RESET,
  UNSPOOL_REASON_DISCARD,
  UNSPOOL_REASON_END_OF_DATA
};
typedef struct unspool_boundary {
  uint8_t kind;
  uint8_t reason;
  uint8_t has_address;
  uint64_t address;
} unspool_boundary;

enum {
  UNSPOOL_TRANSACTION_ALREADY_OPEN,
  UNSPOOL_TRANSACTION_START,
  UNSPOOL_TRANSACTION_COMMIT,
  UNSPOOL_TRANSACTION_ABORT
};
typedef struct unspool_transaction {
  uint8_t kind;
} unspool_transaction;

enum { UNSPOOL_DIRECTION_UNKNOWN, UNSPOOL_DIRECTION_READ, UNSPOOL_DIRECTION_WRITE };
enum {
  UNSPOOL_DATA_HAS_ADDRESS = 1,
  UNSPOOL_DATA_HAS_VALUE = 2,
  UNSPOOL_DATA_HAS_INSTRUCTION = 4,
  UNSPOOL_DATA_FAILED = 8
};
typedef struct unspool_data {
  uint64_t address;
  uint64_t value;
  uint32_t instruction;
  uint8_t size;
  uint8_t direction;
  uint8_t flags;
} unspool_data;

enum { UNSPOOL_MESSAGE_HAS_MASTER = 1, UNSPOOL_MESSAGE_MARKED = 2 };
typedef struct unspool_message {
  uint64_t payload;
  unspool_slice text; /* of the batch's bytes */
  uint32_t channel;
  uint16_t master;
  uint8_t bits;
  uint8_t flags;
} unspool_message;

enum {
  UNSPOOL_FORMAT_DECIMAL,
  UNSPOOL_FORMAT_HEX,
  UNSPOOL_FORMAT_FLAG,
  UNSPOOL_FORMAT_LABEL,
  UNSPOOL_FORMAT_OUTCOMES
};
typedef struct unspool_field {
  const char* name;
  uint64_t value;
  uint8_t format;
  const char* label;
} unspool_field;

typedef struct unspool_event {
  const char* name;
  unspool_slice fields;
  unspool_slice text;
} unspool_event;

typedef struct unspool_custom {
  uint32_t type;
  unspool_slice payload;
} unspool_custom;

enum {
  UNSPOOL_FAULT_NO_SYNC,
  UNSPOOL_FAULT_BAD_PACKET,
  UNSPOOL_FAULT_CUT_PACKET,
  UNSPOOL_FAULT_OVERFLOW,
  UNSPOOL_FAULT_LOST_DATA,
  UNSPOOL_FAULT_UNSUPPORTED,
  UNSPOOL_FAULT_UNKNOWN_ADDRESS,
  UNSPOOL_FAULT_RETURN_STACK_EMPTY,
  UNSPOOL_FAULT_NO_CODE,
  UNSPOOL_FAULT_UNDEFINED_INSTRUCTION,
  UNSPOOL_FAULT_IMPOSSIBLE_OUTCOME,
  UNSPOOL_FAULT_UNTRACED_BRANCH,
  UNSPOOL_FAULT_ENDLESS_WALK
};
typedef struct unspool_fault {
  uint8_t cause;
  uint8_t has_address;
  uint32_t space;
  uint64_t address;
  const char* detail; /* may be null */
} unspool_fault;

typedef struct unspool_packet {
  const char* name;
  unspool_slice fields;
  unspool_slice bytes;
} unspool_packet;

enum {
  UNSPOOL_RANGE,
  UNSPOOL_CONTEXT,
  UNSPOOL_EXCEPTION,
  UNSPOOL_EXCEPTION_RETURN,
  UNSPOOL_TIME,
  UNSPOOL_BOUNDARY,
  UNSPOOL_TRANSACTION,
  UNSPOOL_DATA,
  UNSPOOL_MESSAGE,
  UNSPOOL_EVENT,
  UNSPOOL_CUSTOM,
  UNSPOOL_FAULT,
  UNSPOOL_PACKET
};
/* It has 32 bytes, whatever kinds are added. */
typedef struct unspool_element {
  uint64_t head;
  union {
    unspool_range range;
    unspool_context context;
    unspool_exception exception;
    unspool_exception_return exception_return;
    unspool_time time;
    unspool_boundary boundary;
    unspool_transaction transaction;
    unspool_data data;
    unspool_message message;
    unspool_event event;
    unspool_custom custom;
    unspool_fault fault;
    unspool_packet packet;
  } as; /* only the member that unspool_kind() names */
} unspool_element;

static inline unsigned unspool_kind(const unspool_element* element) {
  return (unsigned)(element->head >> 56);
}

/* Of the packet that gave the element. */
static inline uint64_t unspool_offset(const unspool_element* element) {
  return element->head << 8 >> 8;
}

#endif
