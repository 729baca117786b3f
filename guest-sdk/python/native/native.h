// The extension module ichido._native, which does in C what the SDK does for every record.
//
// It takes only the usual cases, of exact built-in types. Anything else, and every error, goes to
// a Python function of the SDK, so that rules and messages are written once.

#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <stdbool.h>
#include <stdint.h>

// A function that takes any arguments, as METH_FASTCALL | METH_KEYWORDS passes them.
#define PARAMETERS PyObject *const *args, Py_ssize_t count, PyObject *keywords

// Finds `name` in a module of the SDK, and keeps it for good.
bool import_name(PyObject **found, const char *module, const char *name);

// Each part finds what it needs of the SDK once, as the module is imported.
bool set_up_records(void), set_up_batch(void), set_up_json_read(void), set_up_json_write(void);

PyObject *process_batch(PyObject *module, PyObject *args);
PyObject *run_handler(PyObject *module, PyObject *args);
PyObject *parse_json(PyObject *module, PARAMETERS);
PyObject *to_json(PyObject *module, PARAMETERS);
