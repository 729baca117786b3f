// Record.with_value. In Python it takes two calls, which cost more than reading the record.

#include "slots.h"

static PyObject *python_with_value;

static PyObject *with_value(PyObject *record, PARAMETERS) {
    PyObject *key = *slot(&record_class, record, KEY);
    PyObject *headers = *slot(&record_class, record, HEADERS);
    if (count != 1 || keywords || !Py_IS_TYPE(record, record_class.type) || !key || !headers) {
        PyObject *method = PyMethod_New(python_with_value, record);
        PyObject *output = method ? PyObject_Vectorcall(method, ARGUMENTS) : NULL;
        Py_XDECREF(method);
        return output;
    }
    PyObject *output = new_instance(&output_class);
    if (!output)
        return NULL;
    PyObject *fields[OFFSET] = {key, args[0], headers, Py_None, Py_None, Py_None};
    for (int field = 0; field < OFFSET; field++)
        fill(&output_class, output, field, Py_NewRef(fields[field]));
    return output;
}

// Replaces the method of the class.
bool set_up_with_value(void) {
    static PyMethodDef definition = {"with_value", _PyCFunction_CAST(with_value),
                                     METH_FASTCALL | METH_KEYWORDS,
                                     "with_value($self, value)\n--\n\n"};
    PyObject *type = (PyObject *)record_class.type;
    python_with_value = PyObject_GetAttrString(type, definition.ml_name);
    PyObject *method = python_with_value ? PyDescr_NewMethod(record_class.type, &definition) : NULL;
    bool is_replaced = method && PyObject_SetAttrString(type, definition.ml_name, method) == 0;
    Py_XDECREF(method);
    return is_replaced;
}
