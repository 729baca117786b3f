// Finds where the dataclasses keep their fields.

#include "slots.h"

Dataclass record_class, output_class, item_class;

static const char *const RECORD_NAMES[] = {
    [KEY] = "key",       [VALUE] = "value",         [HEADERS] = "headers",
    [TOPIC] = "topic",   [PARTITION] = "partition", [TIMESTAMP] = "timestamp",
    [OFFSET] = "offset",
};
static const char *const ITEM_NAMES[] = {
    [ITEM_START] = "start", [ITEM_END] = "end",     [ITEM_TIMESTAMP] = "timestamp",
    [ITEM_KEY] = "key",     [ITEM_FIRST] = "first", [ITEM_SECOND] = "second",
};

static bool find_slots(Dataclass *class, const char *module, const char *name,
                       const char *const *field_names, int field_count) {
    PyObject *type;
    if (!import_name(&type, module, name))
        return false;
    class->type = (PyTypeObject *)type;
    // A type's size is its number of slots. One that is not named here would be left unset.
    bool is_known = PyType_Check(type) && Py_SIZE(type) == field_count;
    for (int field = 0; is_known && field < field_count; field++) {
        PyObject *member = PyDict_GetItemString(class->type->tp_dict, field_names[field]);
        is_known = member && Py_IS_TYPE(member, &PyMemberDescr_Type);
        if (is_known)
            class->offsets[field] = ((PyMemberDescrObject *)member)->d_member->offset;
    }
    if (!is_known)
        PyErr_Format(PyExc_ImportError, "ichido._native was built for other fields of %s", name);
    return is_known;
}

bool set_up_slots(void) {
    return find_slots(&record_class, "ichido._records", "Record", RECORD_NAMES, MOST_FIELDS) &&
           find_slots(&output_class, "ichido._records", "Output", RECORD_NAMES, OFFSET) &&
           find_slots(&item_class, "ichido._wire", "Item", ITEM_NAMES, ITEM_FIELDS);
}
