// to_json, for values made of JSON's own types exactly, tuples and ExactFloat.
//
// A function here returns false to give up, whether or not it has raised. The standard library then
// writes the whole value again, or raises. That is how a subclass, a key that is no string and NaN
// are handled. None of the author's code runs here, so nothing changes as it is written.

#include "json.h"

static PyObject *standard_to_json, *exact_float_type, *text_name;

bool set_up_json_write(void) {
    text_name = PyUnicode_InternFromString("text");
    return text_name && import_name(&standard_to_json, "ichido._standard_json", "to_json") &&
           import_name(&exact_float_type, "ichido._exact_float", "ExactFloat");
}

#define WRITE_LITERAL(json, text) buffer_add(json, text, sizeof text - 1)

static bool write_code_unit(Buffer *json, Py_UCS4 unit) {
    char escape[6] = {'\\', 'u'};
    for (int index = 5; index >= 2; index--, unit >>= 4)
        escape[index] = "0123456789abcdef"[unit & 15];
    return buffer_add(json, escape, sizeof escape);
}

static bool write_character(Buffer *json, Py_UCS4 character) {
    if (is_plain(character))
        return buffer_add_byte(json, character);
    if (character > 0xFFFF)
        return write_code_unit(json, Py_UNICODE_HIGH_SURROGATE(character)) &&
               write_code_unit(json, Py_UNICODE_LOW_SURROGATE(character));
    const char *found = NULL;
    if (character <= '~')
        found = memchr(ESCAPED_CHARACTERS, character, sizeof ESCAPED_CHARACTERS - 1);
    if (!found)
        return write_code_unit(json, character);
    char escape[] = {'\\', ESCAPE_LETTERS[found - ESCAPED_CHARACTERS]};
    return buffer_add(json, escape, sizeof escape);
}

static bool write_string(Buffer *json, PyObject *text) {
    Py_ssize_t length = PyUnicode_GET_LENGTH(text);
    int kind = PyUnicode_KIND(text);
    const uint8_t *data = PyUnicode_DATA(text);
    if (!buffer_add_byte(json, '"'))
        return false;
    for (Py_ssize_t index = 0; index < length; index++) {
        if (kind == PyUnicode_1BYTE_KIND) {
            Py_ssize_t plain = skip_plain(data + index, data + length) - (data + index);
            if (!buffer_add(json, data + index, plain))
                return false;
            index += plain;
            if (index == length)
                break;
        }
        if (!write_character(json, PyUnicode_READ(kind, data, index)))
            return false;
    }
    return buffer_add_byte(json, '"');
}

// Writes `digits` with a point before the last `fraction` of them, if that is not 0.
static bool write_decimal(Buffer *json, bool is_negative, uint64_t digits, int fraction) {
    char text[24], *end = text + sizeof text, *at = end;
    for (int written = 0; digits > 0 || written <= fraction; written++, digits /= 10) {
        if (written == fraction && fraction > 0)
            *--at = '.';
        *--at = '0' + digits % 10;
    }
    if (is_negative)
        *--at = '-';
    return buffer_add(json, at, end - at);
}

// Writes a number's text as it is, and takes the reference.
static bool write_number_text(Buffer *json, PyObject *text) {
    bool is_written = text && PyUnicode_CheckExact(text) && PyUnicode_IS_ASCII(text) &&
                      buffer_add(json, PyUnicode_DATA(text), PyUnicode_GET_LENGTH(text));
    Py_XDECREF(text);
    return is_written;
}

static bool write_int(Buffer *json, PyObject *object) {
    int overflow;
    int64_t number = PyLong_AsLongLongAndOverflow(object, &overflow);
    if (!overflow)
        return write_decimal(json, number < 0, number < 0 ? -(uint64_t)number : (uint64_t)number,
                             0);
    // For thousands of digits, `repr` runs Python code, and that may run the author's finalizers.
    enum { MOST_BYTES = 256 };
    Py_ssize_t size = PyLong_AsNativeBytes(object, NULL, 0, Py_ASNATIVEBYTES_DEFAULTS);
    return size > 0 && size <= MOST_BYTES && write_number_text(json, PyObject_Repr(object));
}

static bool write_float(Buffer *json, PyObject *object) {
    double number = PyFloat_AS_DOUBLE(object), size = fabs(number);
    // An amount with up to four decimal places skips the slow search for the shortest digits. At
    // most one decimal of 15 digits reads as a given double, so one that does is what `repr` gives.
    if (size < 1e11) {
        uint64_t digits = size * 1e4 + 0.5;
        if ((double)digits / 1e4 == size) {
            int fraction = 4;
            for (; fraction > 1 && digits % 10 == 0; fraction--)
                digits /= 10;
            return write_decimal(json, signbit(number), digits, fraction);
        }
    }
    return isfinite(number) && write_number_text(json, PyObject_Repr(object));
}

static bool write_value(Buffer *json, PyObject *value, int depth);

static bool write_items(Buffer *json, PyObject *items, int depth) {
    if (depth > DEEPEST || !buffer_add_byte(json, '['))
        return false;
    for (Py_ssize_t index = 0; index < PySequence_Fast_GET_SIZE(items); index++) {
        if (index > 0 && !buffer_add_byte(json, ','))
            return false;
        if (!write_value(json, PySequence_Fast_GET_ITEM(items, index), depth))
            return false;
    }
    return buffer_add_byte(json, ']');
}

static bool write_members(Buffer *json, PyObject *dict, int depth) {
    if (depth > DEEPEST || !buffer_add_byte(json, '{'))
        return false;
    Py_ssize_t position = 0;
    PyObject *name, *value;
    for (bool is_first = true; PyDict_Next(dict, &position, &name, &value); is_first = false) {
        if (!is_first && !buffer_add_byte(json, ','))
            return false;
        if (!PyUnicode_CheckExact(name) || !write_string(json, name))
            return false;
        if (!buffer_add_byte(json, ':') || !write_value(json, value, depth))
            return false;
    }
    return buffer_add_byte(json, '}');
}

static bool write_value(Buffer *json, PyObject *value, int depth) {
    if (PyUnicode_CheckExact(value))
        return write_string(json, value);
    if (PyLong_CheckExact(value))
        return write_int(json, value);
    if (PyFloat_CheckExact(value))
        return write_float(json, value);
    if (PyDict_CheckExact(value))
        return write_members(json, value, depth + 1);
    if (PyList_CheckExact(value) || PyTuple_CheckExact(value))
        return write_items(json, value, depth + 1);
    if (value == Py_True)
        return WRITE_LITERAL(json, "true");
    if (value == Py_False)
        return WRITE_LITERAL(json, "false");
    if (value == Py_None)
        return WRITE_LITERAL(json, "null");
    return Py_IS_TYPE(value, (PyTypeObject *)exact_float_type) &&
           write_number_text(json, PyObject_GetAttr(value, text_name));
}

// Whether a value at this depth nests too far, as any cycle does. It looks into subclasses too.
static bool is_too_deep(PyObject *value, int depth) {
    bool is_dict = PyDict_Check(value);
    if (!is_dict && !PyList_Check(value) && !PyTuple_Check(value))
        return false;
    bool is_found = depth > DEEPEST;
    Py_ssize_t at = 0;
    if (is_dict) {
        for (PyObject *member; !is_found && PyDict_Next(value, &at, NULL, &member);)
            is_found = is_too_deep(member, depth + 1);
    } else {
        for (; !is_found && at < PySequence_Fast_GET_SIZE(value); at++)
            is_found = is_too_deep(PySequence_Fast_GET_ITEM(value, at), depth + 1);
    }
    return is_found;
}

PyObject *to_json(PyObject *Py_UNUSED(module), PARAMETERS) {
    Buffer json;
    buffer_open(&json);
    bool is_written = count == 1 && !keywords && write_value(&json, args[0], 0);
    PyObject *bytes = buffer_finish(&json, is_written);
    if (!bytes && has_arguments(count, keywords) && is_too_deep(args[0], 1))
        return refuse_depth("the value contains itself, or");
    return or_else(bytes, standard_to_json, ARGUMENTS);
}
