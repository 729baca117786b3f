// Makes and reads the SDK's dataclasses through their slots, with no Python code run.

#pragma once

#include "native.h"

// The fields of Record. Output has all but the last.
enum { KEY, VALUE, HEADERS, TOPIC, PARTITION, TIMESTAMP, OFFSET, MOST_FIELDS };
// The fields of Item.
enum { ITEM_START, ITEM_END, ITEM_TIMESTAMP, ITEM_KEY, ITEM_FIRST, ITEM_SECOND, ITEM_FIELDS };

typedef struct {
    PyTypeObject *type;
    Py_ssize_t offsets[MOST_FIELDS];
} Dataclass;

extern Dataclass record_class, output_class, item_class;

// Where an instance keeps a field. That holds NULL before it is set, and after `del`.
static inline PyObject **slot(const Dataclass *class, PyObject *instance, int field) {
    return (PyObject **)((char *)instance + class->offsets[field]);
}

// An instance with no field set.
static inline PyObject *new_instance(const Dataclass *class) {
    return class->type->tp_alloc(class->type, 0);
}

// Sets a field of a new instance, and takes the reference. A NULL stands for an error.
static inline bool fill(const Dataclass *class, PyObject *instance, int field, PyObject *value) {
    *slot(class, instance, field) = value;
    return value != NULL;
}
