// Makes and reads the dataclasses Record and Output through their slots, with no Python code run.

#pragma once

#include "native.h"

// The two have these fields in common, and only a Record has OFFSET.
typedef enum { KEY, VALUE, HEADERS, TOPIC, PARTITION, TIMESTAMP, OFFSET, FIELD_COUNT } Field;

typedef struct {
    PyTypeObject *type;
    Py_ssize_t offsets[FIELD_COUNT];
} Dataclass;

extern Dataclass record_class, output_class;

// Where an instance keeps a field. That holds NULL before it is set, and after `del`.
static inline PyObject **slot(const Dataclass *class, PyObject *instance, Field field) {
    return (PyObject **)((char *)instance + class->offsets[field]);
}

// An instance with no field set.
static inline PyObject *new_instance(const Dataclass *class) {
    return class->type->tp_alloc(class->type, 0);
}

// Sets a field of a new instance, and takes the reference. A NULL stands for an error.
static inline bool fill(const Dataclass *class, PyObject *instance, Field field, PyObject *value) {
    *slot(class, instance, field) = value;
    return value != NULL;
}
