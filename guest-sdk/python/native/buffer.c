#include "buffer.h"

bool buffer_grow(Buffer *buffer, size_t more) {
    // A quarter to spare, not double, since a guest's memory is small and never shrinks.
    uint64_t needed = (uint64_t)buffer->size + more, capacity = needed + needed / 4;
    char *old = buffer->data == buffer->first ? NULL : buffer->data;
    char *data = capacity > PY_SSIZE_T_MAX ? NULL : PyMem_Realloc(old, capacity);
    if (!data) {
        PyErr_NoMemory();
        return false;
    }
    if (!old)
        memcpy(data, buffer->first, buffer->size);
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}
