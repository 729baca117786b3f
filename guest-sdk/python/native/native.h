// The extension module ichido._native, which does in C what the SDK does for every record.
//
// It takes only the usual cases, of exact built-in types. Anything else, and every error, goes to
// a Python function of the SDK, so that rules and messages are written once.

#pragma once

#include <Python.h>

#include <stdbool.h>
#include <stdint.h>

// The parameters of a function that takes any, as METH_FASTCALL | METH_KEYWORDS passes them.
#define PARAMETERS PyObject *const *args, Py_ssize_t count, PyObject *keywords
#define ARGUMENTS args, count, keywords

// Whether `args[0]` exists, by position or by name.
static inline bool has_arguments(Py_ssize_t count, PyObject *keywords) {
    return count > 0 || (keywords && PyTuple_GET_SIZE(keywords) > 0);
}

static inline bool is_one_bytes(PARAMETERS) {
    return count == 1 && !keywords && PyBytes_CheckExact(args[0]);
}

// `result`, or if C gave up and that is NULL, whatever the Python function makes of the call.
static inline PyObject *or_else(PyObject *result, PyObject *python_function, PARAMETERS) {
    if (result)
        return result;
    PyErr_Clear();
    return PyObject_Vectorcall(python_function, ARGUMENTS);
}

// Appends to a list, and takes the reference. A NULL stands for an error.
static inline bool append(PyObject *list, PyObject *item) {
    bool is_appended = item && PyList_Append(list, item) == 0;
    Py_XDECREF(item);
    return is_appended;
}

// Finds `name` in a module of the SDK, and keeps it for good.
bool import_name(PyObject **found, const char *module, const char *name);

// Each file finds what it needs of the SDK once, as the module is imported.
bool set_up_slots(void), set_up_with_value(void), set_up_batch(void), set_up_helpers(void);
bool set_up_json_read(void), set_up_json_write(void);

PyObject *process_batch(PyObject *module, PyObject *args);
PyObject *run_handler(PyObject *module, PyObject *args);
PyObject *parse_json(PyObject *module, PARAMETERS);
PyObject *to_json(PyObject *module, PARAMETERS);
PyObject *pack_request(PyObject *module, PARAMETERS);
PyObject *read_reply(PyObject *module, PARAMETERS);
PyObject *pack_record(PyObject *module, PARAMETERS);
PyObject *read_record(PyObject *module, PARAMETERS);
