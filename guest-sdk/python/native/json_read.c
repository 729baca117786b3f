// parse_json, for strict JSON in `bytes`.
//
// A function here returns NULL or false to give up, whether or not it has raised. The standard
// library then reads the whole text again, and gives its value or its error. That is how NaN, a
// lone surrogate and a byte order mark are read.

#include "json.h"

// A `bytes` ends with a NUL, which is no part of JSON. So reading stops there with no other check.
typedef struct {
    const uint8_t *at, *end;
} Reader;

static PyObject *standard_parse_json, *python_read_float;

bool set_up_json_read(void) {
    return import_name(&standard_parse_json, "ichido._standard_json", "parse_json") &&
           import_name(&python_read_float, "ichido._exact_float", "read_float");
}

static inline uint8_t peek_past_space(Reader *reader) {
    const uint8_t *at = reader->at;
    while (*at <= ' ' && (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t'))
        at++;
    reader->at = at;
    return *at;
}

// Steps over white space, and then over `mark` if that is next.
static inline bool accept(Reader *reader, uint8_t mark) {
    bool is_next = peek_past_space(reader) == mark;
    reader->at += is_next;
    return is_next;
}

static PyObject *new_ascii(const uint8_t *start, size_t size) {
    // Python has one shared string for each single character.
    if (size == 1)
        return PyUnicode_FromOrdinal(*start);
    PyObject *text = PyUnicode_New(size, 127);
    if (text)
        memcpy(PyUnicode_1BYTE_DATA(text), start, size);
    return text;
}

// Reads `\uXXXX`.
static bool read_code_unit(Reader *reader, Py_UCS4 *unit) {
    if (reader->at[0] != '\\' || reader->at[1] != 'u')
        return false;
    *unit = 0;
    for (int index = 2; index < 6; index++) {
        uint8_t digit = reader->at[index];
        if (!Py_ISXDIGIT(digit))
            return false;
        *unit = *unit * 16 + (digit <= '9' ? digit - '0' : Py_TOLOWER(digit) - 'a' + 10);
    }
    reader->at += 6;
    return true;
}

static bool add_utf8(Buffer *utf8, Py_UCS4 point) {
    static const uint8_t leads[] = {0x00, 0xC0, 0xE0, 0xF0};
    int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    bool is_added = buffer_add_byte(utf8, leads[more] | point >> 6 * more);
    while (is_added && more--)
        is_added = buffer_add_byte(utf8, 0x80 | (point >> 6 * more & 0x3F));
    return is_added;
}

static bool read_escape(Reader *reader, Buffer *utf8) {
    uint8_t letter = reader->at[1];
    if (letter != 'u') {
        const char *found = memchr(ESCAPE_LETTERS, letter, sizeof ESCAPE_LETTERS - 1);
        if (!found && letter != '/')
            return false;
        reader->at += 2;
        return buffer_add_byte(utf8, found ? ESCAPED_CHARACTERS[found - ESCAPE_LETTERS] : '/');
    }
    Py_UCS4 first, second;
    if (!read_code_unit(reader, &first))
        return false;
    if (!Py_UNICODE_IS_SURROGATE(first))
        return add_utf8(utf8, first);
    return Py_UNICODE_IS_HIGH_SURROGATE(first) && read_code_unit(reader, &second) &&
           Py_UNICODE_IS_LOW_SURROGATE(second) &&
           add_utf8(utf8, Py_UNICODE_JOIN_SURROGATES(first, second));
}

// Reads a string that has escapes, or is not ASCII. An escape adds a whole character, so it cannot
// mend invalid UTF-8 around it. Not inlined, to keep its buffer out of each level of nesting.
static Py_NO_INLINE PyObject *read_any_string(Reader *reader) {
    Buffer utf8;
    buffer_open(&utf8);
    bool is_valid = true;
    while (is_valid && *reader->at != '"') {
        const uint8_t *start = reader->at, *at = skip_plain(start, reader->end);
        while (*at > '~')
            at++;
        reader->at = at;
        if (at > start)
            is_valid = buffer_add(&utf8, start, at - start);
        else
            is_valid = *at == '\\' && read_escape(reader, &utf8);
    }
    reader->at += is_valid;
    PyObject *text = is_valid ? PyUnicode_DecodeUTF8(utf8.data, utf8.size, "strict") : NULL;
    buffer_close(&utf8);
    return text;
}

// A member's name. Records of a topic repeat theirs, so the latest are kept, with their hashes.
static PyObject *remembered_name(const uint8_t *start, size_t size) {
    enum { LONGEST = 64, PLACE_BITS = 10 };
    static PyObject *names[1 << PLACE_BITS];
    if (size > LONGEST)
        return new_ascii(start, size);
    uint32_t hash = 0;
    for (size_t index = 0; index < size; index++)
        hash = hash * 31 + start[index];
    PyObject **place = &names[hash * 0x9E3779B1u >> (32 - PLACE_BITS)];
    bool is_known = *place && (size_t)PyUnicode_GET_LENGTH(*place) == size &&
                    memcmp(PyUnicode_1BYTE_DATA(*place), start, size) == 0;
    if (!is_known)
        Py_XSETREF(*place, new_ascii(start, size));
    return Py_XNewRef(*place);
}

// Reads from after the opening quote. `make` is for a string that is all plain.
static inline PyObject *read_string(Reader *reader, PyObject *(*make)(const uint8_t *, size_t)) {
    const uint8_t *start = reader->at, *stop = skip_plain(start, reader->end);
    if (*stop != '"')
        return read_any_string(reader);
    reader->at = stop + 1;
    return make(start, stop - start);
}

// Appends a run of digits to `number`, which wraps round if they are too many, and counts them.
static inline size_t read_digits(Reader *reader, uint64_t *number) {
    const uint8_t *start = reader->at, *at = start;
    for (; *at >= '0' && *at <= '9'; at++)
        *number = *number * 10 + (*at - '0');
    reader->at = at;
    return at - start;
}

static PyObject *read_number(Reader *reader) {
    enum { INT64_DIGITS = 18, DOUBLE_DIGITS = 15 };
    static const double powers[DOUBLE_DIGITS] = {1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6, 1e7,
                                                 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14};
    const uint8_t *start = reader->at;
    bool is_negative = *start == '-';
    reader->at += is_negative;
    uint64_t digits = 0;
    size_t whole = read_digits(reader, &digits), fraction = 0;
    if (whole == 0 || (whole > 1 && start[is_negative] == '0'))
        return NULL;
    if (*reader->at == '.') {
        reader->at++;
        fraction = read_digits(reader, &digits);
        if (fraction == 0)
            return NULL;
    }
    bool has_exponent = *reader->at == 'e' || *reader->at == 'E';
    if (has_exponent) {
        reader->at++;
        reader->at += *reader->at == '+' || *reader->at == '-';
        uint64_t exponent = 0;
        if (read_digits(reader, &exponent) == 0)
            return NULL;
    }

    bool is_integer = fraction == 0 && !has_exponent;
    if (is_integer && whole <= INT64_DIGITS)
        return PyLong_FromLongLong(is_negative ? -(int64_t)digits : (int64_t)digits);
    if (!is_integer && !has_exponent && whole + fraction <= DOUBLE_DIGITS) {
        // Both operands are exact, so the one rounding gives the nearest double. That keeps any
        // number of 15 digits, so this is never an ExactFloat.
        double size = (double)digits / powers[fraction];
        return PyFloat_FromDouble(is_negative ? -size : size);
    }
    PyObject *convert = is_integer ? (PyObject *)&PyLong_Type : python_read_float;
    PyObject *text = new_ascii(start, reader->at - start);
    PyObject *number = text ? PyObject_CallOneArg(convert, text) : NULL;
    Py_XDECREF(text);
    return number;
}

static PyObject *read_word(Reader *reader, const char *word, PyObject *value) {
    for (; *word; word++, reader->at++) {
        if (*reader->at != *word)
            return NULL;
    }
    return Py_NewRef(value);
}

static PyObject *read_value(Reader *reader, int depth);

static bool read_items(Reader *reader, PyObject *list, int depth) {
    if (accept(reader, ']'))
        return true;
    do {
        if (!append(list, read_value(reader, depth)))
            return false;
    } while (accept(reader, ','));
    return accept(reader, ']');
}

static bool read_members(Reader *reader, PyObject *dict, int depth) {
    if (accept(reader, '}'))
        return true;
    do {
        PyObject *name = accept(reader, '"') ? read_string(reader, remembered_name) : NULL;
        PyObject *value = name && accept(reader, ':') ? read_value(reader, depth) : NULL;
        bool is_added = value && PyDict_SetItem(dict, name, value) == 0;
        Py_XDECREF(name);
        Py_XDECREF(value);
        if (!is_added)
            return false;
    } while (accept(reader, ','));
    return accept(reader, '}');
}

static PyObject *read_container(Reader *reader, int depth) {
    if (depth > DEEPEST)
        return NULL;
    bool is_list = *reader->at++ == '[';
    PyObject *container = is_list ? PyList_New(0) : PyDict_New();
    if (container && !(is_list ? read_items : read_members)(reader, container, depth))
        Py_CLEAR(container);
    return container;
}

static PyObject *read_value(Reader *reader, int depth) {
    switch (peek_past_space(reader)) {
    case '"':
        reader->at++;
        return read_string(reader, new_ascii);
    case '[':
    case '{':
        return read_container(reader, depth + 1);
    case 't':
        return read_word(reader, "true", Py_True);
    case 'f':
        return read_word(reader, "false", Py_False);
    case 'n':
        return read_word(reader, "null", Py_None);
    default:
        return read_number(reader);
    }
}

static PyObject *read_document(PyObject *bytes) {
    const uint8_t *start = (const uint8_t *)PyBytes_AS_STRING(bytes);
    Reader reader = {start, start + PyBytes_GET_SIZE(bytes)};
    PyObject *value = read_value(&reader, 0);
    peek_past_space(&reader);
    if (reader.at != reader.end)
        Py_CLEAR(value);
    return value;
}

// Whether a text, which need not be valid, has too many brackets open outside its strings.
static bool is_too_deep(PyObject *data) {
    if (!PyBytes_Check(data) && !PyByteArray_Check(data))
        return false;
    const char *text = PyBytes_Check(data) ? PyBytes_AS_STRING(data) : PyByteArray_AS_STRING(data);
    Py_ssize_t depth = 0;
    bool is_in_string = false;
    for (Py_ssize_t at = 0; at < Py_SIZE(data) && depth <= DEEPEST; at++) {
        if (text[at] == '"')
            is_in_string = !is_in_string;
        else if (is_in_string)
            at += text[at] == '\\';
        else
            depth += (text[at] == '[' || text[at] == '{') - (text[at] == ']' || text[at] == '}');
    }
    return depth > DEEPEST;
}

PyObject *parse_json(PyObject *Py_UNUSED(module), PARAMETERS) {
    PyObject *value = is_one_bytes(ARGUMENTS) ? read_document(args[0]) : NULL;
    if (!value && has_arguments(count, keywords) && is_too_deep(args[0]))
        return refuse_depth("the JSON");
    return or_else(value, standard_parse_json, ARGUMENTS);
}
