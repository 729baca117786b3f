// What reading and writing JSON share.

#pragma once

#include "buffer.h"

// How far lists and objects may nest. The standard library's own guard does not see Wasm's stack,
// and overflowing that would end the instance. So what is deeper never goes to it.
enum { DEEPEST = 1000 };

static inline PyObject *refuse_depth(const char *subject) {
    PyErr_Clear();
    return PyErr_Format(PyExc_RecursionError, "%s is over %d deep", subject, DEEPEST);
}

// The letters that may follow a backslash, other than `u` and `/`, and what each stands for.
static const char ESCAPE_LETTERS[] = "\"\\bfnrt", ESCAPED_CHARACTERS[] = "\"\\\b\f\n\r\t";

// Whether a character stands for itself in a string, when read and when written as ASCII.
static inline bool is_plain(Py_UCS4 character) {
    return character >= ' ' && character <= '~' && character != '"' && character != '\\';
}

// The first byte from `at` that is not plain, or `end`. It tests eight bytes at a time.
static inline const uint8_t *skip_plain(const uint8_t *at, const uint8_t *end) {
    const uint64_t ones = 0x0101010101010101;
    for (; end - at >= 8; at += 8) {
        uint64_t word;
        memcpy(&word, at, sizeof word);
        // Each term sets the top bit of a byte that is not plain. A plain byte sets none, and
        // carries or borrows nothing, so the lowest bit that is set is the first such byte's.
        uint64_t controls = word - ones * ' ', high = word | (word + ones);
        uint64_t quotes = (word ^ ones * '"') - ones, backslashes = (word ^ ones * '\\') - ones;
        uint64_t marks = (controls | high | quotes | backslashes) & ones * 0x80;
        if (marks)
            return at + __builtin_ctzll(marks) / 8;
    }
    while (at < end && is_plain(*at))
        at++;
    return at;
}
