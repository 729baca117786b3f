// Reads and writes the buffers of docs/batch-abi.md in Ichido's repository. Wasm is little-endian,
// as are the machines that run unit tests, so integers are copied as they are.
#ifndef ICHIDO_WIRE_H
#define ICHIDO_WIRE_H

#include "internal.h"

#include <string.h>

enum { NULL_LENGTH = -1 };

static inline int32_t read_i32(const uint8_t **in) {
    int32_t n;
    memcpy(&n, *in, sizeof n);
    *in += sizeof n;
    return n;
}

static inline int64_t read_i64(const uint8_t **in) {
    int64_t n;
    memcpy(&n, *in, sizeof n);
    *in += sizeof n;
    return n;
}

static inline ichido_bytes read_bytes(const uint8_t **in) {
    int32_t length = read_i32(in);
    if (length == NULL_LENGTH)
        return (ichido_bytes){0};
    *in += length;
    return (ichido_bytes){*in - length, (size_t)length};
}

// Reads the offset and the timestamp, which lie together in every layout of a record.
static inline void read_position(const uint8_t **in, ichido_record *record) {
    record->offset = read_i64(in);
    int64_t timestamp = read_i64(in);
    record->has_timestamp = timestamp != NO_TIME;
    record->timestamp = record->has_timestamp ? timestamp : 0;
}

static inline int64_t time_of(const ichido_record *record) {
    return record->has_timestamp ? record->timestamp : NO_TIME;
}

// A buffer that grows. Its first two fields are laid out as a list of the canonical ABI.
typedef struct {
    uint8_t *data;
    size_t len, capacity;
} buffer;

static inline void write_raw(buffer *out, const void *data, size_t len) {
    if (len > out->capacity - out->len) {
        uint64_t wanted = 2 * ((uint64_t)out->len + len);
        out->capacity = wanted > SIZE_MAX ? SIZE_MAX : (size_t)wanted;
        out->data = ichido_resize(out->data, out->capacity);
    }
    memcpy(out->data + out->len, data, len);
    out->len += len;
}

static inline void write_u8(buffer *out, uint8_t n) { write_raw(out, &n, sizeof n); }

static inline void write_i32(buffer *out, int32_t n) { write_raw(out, &n, sizeof n); }

static inline void write_i64(buffer *out, int64_t n) { write_raw(out, &n, sizeof n); }

static inline void write_bytes(buffer *out, ichido_bytes bytes) {
    write_i32(out, bytes.data ? (int32_t)bytes.len : NULL_LENGTH);
    if (bytes.data)
        write_raw(out, bytes.data, bytes.len);
}

// Turns null into empty, for a field that cannot be null.
static inline ichido_bytes not_null(ichido_bytes bytes) {
    return bytes.data ? bytes : ichido_text("");
}

static inline void write_headers(buffer *out, const ichido_header *headers, size_t count) {
    for (size_t i = 0; i < count; i++) {
        write_bytes(out, not_null(headers[i].name));
        write_bytes(out, headers[i].value);
    }
}

typedef enum { STATUS_YES, STATUS_LATE, STATUS_REFUSED, STATUS_NO } reply_status;

// The host's answer to a helper, or to the test host. `next` is its first unread item.
typedef struct {
    reply_status status;
    const uint8_t *next, *end;
} reply;

// One result in a reply. What its fields mean depends on the request.
typedef struct {
    int64_t start, end, timestamp;
    ichido_bytes key, first, second;
} item;

static inline reply read_reply(ichido_bytes bytes) {
    return (reply){bytes.data[0], bytes.data + 1, bytes.data + bytes.len};
}

// Returns false if there are no more.
static inline bool read_item(reply *from, item *found) {
    if (from->next == from->end)
        return false;
    found->start = read_i64(&from->next);
    found->end = read_i64(&from->next);
    found->timestamp = read_i64(&from->next);
    found->key = read_bytes(&from->next);
    found->first = read_bytes(&from->next);
    found->second = read_bytes(&from->next);
    return true;
}

// A copy with a terminating zero, in memory from ichido_alloc.
static inline const char *string_of(ichido_bytes text) {
    char *string = memcpy(ichido_alloc(text.len + 1), not_null(text).data, text.len);
    string[text.len] = '\0';
    return string;
}

static inline const char *message_of(reply refusal) {
    item cause = {0};
    read_item(&refusal, &cause);
    return string_of(cause.first);
}

#endif
