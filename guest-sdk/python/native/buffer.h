// A growing run of bytes. It starts on the stack, so that a short one allocates nothing.

#pragma once

#include "native.h"

typedef struct {
    char *data;
    size_t size, capacity;
    char first[1024];
} Buffer;

static inline void buffer_open(Buffer *buffer) {
    buffer->data = buffer->first;
    buffer->size = 0;
    buffer->capacity = sizeof buffer->first;
}

static inline void buffer_close(Buffer *buffer) {
    if (buffer->data != buffer->first)
        PyMem_Free(buffer->data);
}

bool buffer_grow(Buffer *buffer, size_t more);

// Makes room for `more` bytes, or raises MemoryError and leaves the buffer as it was.
static inline bool buffer_reserve(Buffer *buffer, size_t more) {
    return more <= buffer->capacity - buffer->size || buffer_grow(buffer, more);
}

static inline bool buffer_add(Buffer *buffer, const void *data, size_t size) {
    if (!buffer_reserve(buffer, size))
        return false;
    memcpy(buffer->data + buffer->size, data, size);
    buffer->size += size;
    return true;
}

static inline bool buffer_add_byte(Buffer *buffer, char byte) {
    return buffer_add(buffer, &byte, 1);
}

// Closes the buffer. Returns its content as `bytes` if it is complete, and otherwise NULL.
static inline PyObject *buffer_finish(Buffer *buffer, bool is_complete) {
    PyObject *bytes = is_complete ? PyBytes_FromStringAndSize(buffer->data, buffer->size) : NULL;
    buffer_close(buffer);
    return bytes;
}
