// The requests, replies and records of the helpers for time. sdk/ichido/_wire.py has each of these
// functions in Python, and that one is called whenever one here gives up.

#include "slots.h"
#include "wire.h"

enum { YES = 0, NO = 3 };

static PyObject *python_pack_request, *python_read_reply, *python_pack_record, *python_read_record;

bool set_up_helpers(void) {
    return import_name(&python_pack_request, "ichido._wire", "pack_request") &&
           import_name(&python_read_reply, "ichido._wire", "read_reply") &&
           import_name(&python_pack_record, "ichido._wire", "pack_record") &&
           import_name(&python_read_record, "ichido._wire", "read_record");
}

static bool put_request(Buffer *request, PyObject *const *args) {
    PyObject *shape = args[0], *key = args[4];
    int64_t operation;
    return PyBytes_CheckExact(shape) && key != Py_None && to_i64(args[1], &operation) &&
           operation == (uint8_t)operation &&
           buffer_add(request, PyBytes_AS_STRING(shape), PyBytes_GET_SIZE(shape)) &&
           buffer_add_byte(request, operation) && put_int_as_i64(request, args[2]) &&
           put_int_as_i64(request, args[3]) && put_bytes(request, key) &&
           put_bytes(request, args[5]) && put_bytes(request, args[6]);
}

PyObject *pack_request(PyObject *Py_UNUSED(module), PARAMETERS) {
    Buffer request;
    buffer_open(&request);
    bool is_written = count == 7 && !keywords && put_request(&request, args);
    return or_else(buffer_finish(&request, is_written), python_pack_request, ARGUMENTS);
}

// An item's key, for which null stands for empty.
static PyObject *take_key(Cursor *cursor) {
    PyObject *key = take_bytes(cursor);
    if (key == Py_None)
        Py_SETREF(key, Py_GetConstant(Py_CONSTANT_EMPTY_BYTES));
    return key;
}

static PyObject *take_item(Cursor *cursor) {
    PyObject *item = new_instance(&item_class);
    if (item && fill(&item_class, item, ITEM_START, take_i64(cursor)) &&
        fill(&item_class, item, ITEM_END, take_i64(cursor)) &&
        fill(&item_class, item, ITEM_TIMESTAMP, take_time(cursor)) &&
        fill(&item_class, item, ITEM_KEY, take_key(cursor)) &&
        fill(&item_class, item, ITEM_FIRST, take_bytes(cursor)) &&
        fill(&item_class, item, ITEM_SECOND, take_bytes(cursor)))
        return item;
    Py_XDECREF(item);
    return NULL;
}

// A list of what `take_one` reads, up to the buffer's end.
static PyObject *take_rest(Cursor *cursor, PyObject *(*take_one)(Cursor *)) {
    PyObject *list = PyList_New(0);
    while (list && cursor->at < cursor->end) {
        if (!append(list, take_one(cursor)))
            Py_CLEAR(list);
    }
    return list;
}

static PyObject *take_reply(Cursor cursor) {
    const char *status = take(&cursor, 1);
    if (status && *status == NO)
        return Py_NewRef(Py_None);
    return status && *status == YES ? take_rest(&cursor, take_item) : NULL;
}

PyObject *read_reply(PyObject *Py_UNUSED(module), PARAMETERS) {
    PyObject *items = is_one_bytes(ARGUMENTS) ? take_reply(cursor_on(args[0])) : NULL;
    return or_else(items, python_read_reply, ARGUMENTS);
}

static bool put_record(Buffer *packed, PyObject *record) {
    if (!Py_IS_TYPE(record, record_class.type))
        return false;
    PyObject *headers = *slot(&record_class, record, HEADERS);
    return put_int_as_i32(packed, *slot(&record_class, record, PARTITION)) &&
           put_int_as_i64(packed, *slot(&record_class, record, OFFSET)) &&
           put_time(packed, *slot(&record_class, record, TIMESTAMP)) &&
           put_text(packed, *slot(&record_class, record, TOPIC)) &&
           put_bytes(packed, *slot(&record_class, record, KEY)) &&
           put_bytes(packed, *slot(&record_class, record, VALUE)) && is_list_or_tuple(headers) &&
           put_headers(packed, headers);
}

PyObject *pack_record(PyObject *Py_UNUSED(module), PARAMETERS) {
    Buffer packed;
    buffer_open(&packed);
    bool is_written = count == 1 && !keywords && put_record(&packed, args[0]);
    return or_else(buffer_finish(&packed, is_written), python_pack_record, ARGUMENTS);
}

static PyObject *take_record(Cursor cursor) {
    PyObject *record = new_instance(&record_class);
    if (record && fill(&record_class, record, PARTITION, take_i32(&cursor)) &&
        fill(&record_class, record, OFFSET, take_i64(&cursor)) &&
        fill(&record_class, record, TIMESTAMP, take_time(&cursor)) &&
        fill(&record_class, record, TOPIC, take_text(&cursor)) &&
        fill(&record_class, record, KEY, take_bytes(&cursor)) &&
        fill(&record_class, record, VALUE, take_bytes(&cursor)) &&
        fill(&record_class, record, HEADERS, take_rest(&cursor, take_header)))
        return record;
    Py_XDECREF(record);
    return NULL;
}

PyObject *read_record(PyObject *Py_UNUSED(module), PARAMETERS) {
    PyObject *record = is_one_bytes(ARGUMENTS) ? take_record(cursor_on(args[0])) : NULL;
    return or_else(record, python_read_record, ARGUMENTS);
}
