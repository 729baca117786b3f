#include "records.h"

Dataclass record_class, output_class;

static PyObject *python_with_value;

static bool find_slots(Dataclass *class, const char *name, int field_count) {
    static const char *const names[FIELD_COUNT] = {"key",       "value",     "headers", "topic",
                                                   "partition", "timestamp", "offset"};
    PyObject *type;
    if (!import_name(&type, "ichido._records", name))
        return false;
    class->type = (PyTypeObject *)type;
    // A field that this file does not know of would be left unset.
    bool is_known = Py_SIZE(type) == field_count;
    for (int field = 0; is_known && field < field_count; field++) {
        PyObject *member = PyDict_GetItemString(class->type->tp_dict, names[field]);
        is_known = member && Py_IS_TYPE(member, &PyMemberDescr_Type);
        if (is_known)
            class->offsets[field] = ((PyMemberDescrObject *)member)->d_member->offset;
    }
    if (!is_known)
        PyErr_Format(PyExc_ImportError, "ichido._native was built for other fields of %s", name);
    return is_known;
}

// Record.with_value. In Python it takes two calls, which cost more than reading the record.
static PyObject *with_value(PyObject *record, PARAMETERS) {
    PyObject *key = *slot(&record_class, record, KEY);
    PyObject *headers = *slot(&record_class, record, HEADERS);
    if (count != 1 || keywords || !Py_IS_TYPE(record, record_class.type) || !key || !headers) {
        PyObject *method = PyMethod_New(python_with_value, record);
        PyObject *output = method ? PyObject_Vectorcall(method, args, count, keywords) : NULL;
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

static bool replace_with_value(void) {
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

bool set_up_records(void) {
    return find_slots(&record_class, "Record", FIELD_COUNT) &&
           find_slots(&output_class, "Output", OFFSET) && replace_with_value();
}
