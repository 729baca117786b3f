// The fields of docs/batch-abi.md. Wasm is little-endian, as they are.

#pragma once

#include "buffer.h"

#define NO_PARTITION INT32_MIN
#define NO_TIME INT64_MIN

// What is left to read of a buffer from the host.
typedef struct {
    const char *at, *end;
} Cursor;

static inline Cursor cursor_on(PyObject *bytes) {
    return (Cursor){PyBytes_AS_STRING(bytes), PyBytes_AS_STRING(bytes) + PyBytes_GET_SIZE(bytes)};
}

// Steps over `size` bytes and returns their start, or raises if there are fewer.
static inline const char *take(Cursor *cursor, size_t size) {
    if (size > (size_t)(cursor->end - cursor->at)) {
        PyErr_SetString(PyExc_ValueError, "a buffer from the host ends too soon");
        return NULL;
    }
    cursor->at += size;
    return cursor->at - size;
}

static inline bool take_into(Cursor *cursor, void *number, size_t size) {
    const char *data = take(cursor, size);
    if (data)
        memcpy(number, data, size);
    return data != NULL;
}

static inline PyObject *take_i32(Cursor *cursor) {
    int32_t number;
    return take_into(cursor, &number, sizeof number) ? PyLong_FromLong(number) : NULL;
}

static inline PyObject *take_i64(Cursor *cursor) {
    int64_t number;
    return take_into(cursor, &number, sizeof number) ? PyLong_FromLongLong(number) : NULL;
}

// An `int`, or None.
static inline PyObject *take_time(Cursor *cursor) {
    int64_t time;
    if (!take_into(cursor, &time, sizeof time))
        return NULL;
    return time == NO_TIME ? Py_NewRef(Py_None) : PyLong_FromLongLong(time);
}

// What `make` gives for a field's content, or None for null.
static inline PyObject *take_field(Cursor *cursor, PyObject *(*make)(const char *, Py_ssize_t)) {
    int32_t size;
    if (!take_into(cursor, &size, sizeof size))
        return NULL;
    if (size < 0)
        return Py_NewRef(Py_None);
    const char *data = take(cursor, size);
    return data ? make(data, size) : NULL;
}

static inline PyObject *take_bytes(Cursor *cursor) {
    return take_field(cursor, PyBytes_FromStringAndSize);
}

// A topic or a header's name, which is never null.
static inline PyObject *take_text(Cursor *cursor) {
    return take_field(cursor, PyUnicode_FromStringAndSize);
}

// A tuple of a name and a value.
static inline PyObject *take_header(Cursor *cursor) {
    PyObject *name = take_text(cursor);
    PyObject *value = name ? take_bytes(cursor) : NULL;
    PyObject *header = value ? PyTuple_Pack(2, name, value) : NULL;
    Py_XDECREF(name);
    Py_XDECREF(value);
    return header;
}

// The `put` functions return false for an object that is NULL, or not of the exact type or range.
// They may also have raised. None runs Python code, so a borrowed reference stays good.

static inline bool put_i32(Buffer *buffer, int32_t number) {
    return buffer_add(buffer, &number, sizeof number);
}

static inline bool put_field(Buffer *buffer, const char *data, Py_ssize_t size) {
    return put_i32(buffer, size) && buffer_add(buffer, data, size);
}

// Takes `bytes`, a `bytearray` or None.
static inline bool put_bytes(Buffer *buffer, PyObject *data) {
    if (data == Py_None)
        return put_i32(buffer, -1);
    if (data && PyBytes_CheckExact(data))
        return put_field(buffer, PyBytes_AS_STRING(data), PyBytes_GET_SIZE(data));
    if (data && PyByteArray_CheckExact(data))
        return put_field(buffer, PyByteArray_AS_STRING(data), PyByteArray_GET_SIZE(data));
    return false;
}

static inline bool put_text(Buffer *buffer, PyObject *text) {
    if (!text || !PyUnicode_CheckExact(text))
        return false;
    Py_ssize_t size;
    const char *utf8 = PyUnicode_AsUTF8AndSize(text, &size);
    return utf8 && put_field(buffer, utf8, size);
}

static inline bool to_i64(PyObject *object, int64_t *number) {
    if (!object || !PyLong_CheckExact(object))
        return false;
    int overflow;
    *number = PyLong_AsLongLongAndOverflow(object, &overflow);
    return !overflow;
}

static inline bool put_int_as_i32(Buffer *buffer, PyObject *object) {
    int64_t number;
    return to_i64(object, &number) && number == (int32_t)number && put_i32(buffer, number);
}

static inline bool put_int_as_i64(Buffer *buffer, PyObject *object) {
    int64_t number;
    return to_i64(object, &number) && buffer_add(buffer, &number, sizeof number);
}

// Takes an `int` or None.
static inline bool put_time(Buffer *buffer, PyObject *time) {
    int64_t none = NO_TIME;
    return time == Py_None ? buffer_add(buffer, &none, sizeof none) : put_int_as_i64(buffer, time);
}

static inline bool is_list_or_tuple(PyObject *object) {
    return object && (PyList_CheckExact(object) || PyTuple_CheckExact(object));
}

// Each header's name and value, with no count before them. `headers` is a list or a tuple.
static inline bool put_headers(Buffer *buffer, PyObject *headers) {
    for (Py_ssize_t index = 0; index < PySequence_Fast_GET_SIZE(headers); index++) {
        PyObject *header = PySequence_Fast_GET_ITEM(headers, index);
        if (!PyTuple_CheckExact(header) || PyTuple_GET_SIZE(header) != 2)
            return false;
        if (!put_text(buffer, PyTuple_GET_ITEM(header, 0)) ||
            !put_bytes(buffer, PyTuple_GET_ITEM(header, 1)))
            return false;
    }
    return true;
}
