// A buffer of bytes that grows.
#ifndef ICHIDO_BUFFER_H
#define ICHIDO_BUFFER_H

#include "engine.h"

#include <stdlib.h>
#include <string.h>

// Its first two fields are laid out as a list of the canonical ABI.
typedef struct {
    uint8_t *data;
    size_t len, capacity;
} buffer;

// The host ends a call that passes its memory limit, so this fails only near 4 GiB.
static inline void *resize(void *old, uint64_t size) {
    void *resized = size > SIZE_MAX ? NULL : realloc(old, size ? (size_t)size : 1);
    if (!resized)
        abort();
    return resized;
}

// Makes room for `count` more bytes, and says where they go. The caller adds to `len`.
static inline uint8_t *reserve(buffer *out, size_t count) {
    if (count > out->capacity - out->len) {
        uint64_t needed = (uint64_t)out->len + count;
        uint64_t capacity = needed + needed / 2;
        out->data = resize(out->data, capacity);
        out->capacity = (size_t)capacity;
    }
    return out->data + out->len;
}

static inline void append(buffer *out, const void *data, size_t len) {
    memcpy(reserve(out, len), data, len);
    out->len += len;
}

static inline void append_byte(buffer *out, uint8_t byte) { append(out, &byte, 1); }

// Empties a scratch buffer. A large one is freed, so that the author's code can use its memory.
static inline void recycle(buffer *scratch) {
    scratch->len = 0;
    if (scratch->capacity > 64 * 1024) {
        free(scratch->data);
        *scratch = (buffer){0};
    }
}

#endif
