// The guest's loop of docs/batch-abi.md: reads records, runs the author's function on each, and
// writes its results.

#include "slots.h"
#include "wire.h"

enum { STEPWISE = 1 };
enum { DONE, OUTPUT, FAILED };

static PyObject *plain_output, *describe;

bool set_up_batch(void) {
    return import_name(&plain_output, "ichido._results", "plain_output") &&
           import_name(&describe, "ichido._results", "describe");
}

static PyObject *take_headers(Cursor *cursor) {
    uint32_t count;
    PyObject *headers = take_into(cursor, &count, sizeof count) ? PyList_New(0) : NULL;
    for (uint32_t index = 0; headers && index < count; index++) {
        if (!append(headers, take_header(cursor)))
            Py_CLEAR(headers);
    }
    return headers;
}

static PyObject *take_record(Cursor *cursor, PyObject *topic, PyObject *partition) {
    PyObject *record = new_instance(&record_class);
    if (record && fill(&record_class, record, TOPIC, Py_NewRef(topic)) &&
        fill(&record_class, record, PARTITION, Py_NewRef(partition)) &&
        fill(&record_class, record, OFFSET, take_i64(cursor)) &&
        fill(&record_class, record, TIMESTAMP, take_time(cursor)) &&
        fill(&record_class, record, KEY, take_bytes(cursor)) &&
        fill(&record_class, record, VALUE, take_bytes(cursor)) &&
        fill(&record_class, record, HEADERS, take_headers(cursor)))
        return record;
    Py_XDECREF(record);
    return NULL;
}

// Writes an Output whose fields all have their exact types. After false, part may be written.
static bool put_plain_output(Buffer *results, PyObject *output) {
    if (!Py_IS_TYPE(output, output_class.type))
        return false;
    PyObject *topic = *slot(&output_class, output, TOPIC);
    PyObject *partition = *slot(&output_class, output, PARTITION);
    PyObject *headers = *slot(&output_class, output, HEADERS);
    return buffer_add_byte(results, OUTPUT) &&
           (topic == Py_None ? put_bytes(results, Py_None) : put_text(results, topic)) &&
           (partition == Py_None ? put_i32(results, NO_PARTITION)
                                 : put_int_as_i32(results, partition)) &&
           put_time(results, *slot(&output_class, output, TIMESTAMP)) &&
           put_bytes(results, *slot(&output_class, output, KEY)) &&
           put_bytes(results, *slot(&output_class, output, VALUE)) && is_list_or_tuple(headers) &&
           put_i32(results, PySequence_Fast_GET_SIZE(headers)) && put_headers(results, headers);
}

// Writes whatever the author gave as an output, or raises.
static bool put_output(Buffer *results, PyObject *output) {
    size_t start = results->size;
    if (put_plain_output(results, output))
        return true;
    results->size = start;
    PyErr_Clear();
    PyObject *plain = PyObject_CallOneArg(plain_output, output);
    bool is_written = plain && put_plain_output(results, plain);
    Py_XDECREF(plain);
    if (!is_written && !PyErr_Occurred())
        PyErr_SetString(PyExc_TypeError, "an output has a field of the wrong type");
    return is_written;
}

// Runs the author's function and writes its outputs, or raises. Each is written as it comes, since
// a generator may go on to change it.
static bool put_outputs(Buffer *results, PyObject *handler, PyObject *argument) {
    PyObject *outputs = PyObject_CallOneArg(handler, argument);
    if (!outputs || outputs == Py_None) {
        Py_XDECREF(outputs);
        return outputs != NULL;
    }
    PyObject *iterator = PyObject_GetIter(outputs);
    Py_DECREF(outputs);
    if (!iterator)
        return false;
    PyObject *output;
    int status;
    while ((status = PyIter_NextItem(iterator, &output)) == 1) {
        bool is_written = put_output(results, output);
        Py_DECREF(output);
        if (!is_written)
            break;
    }
    Py_DECREF(iterator);
    return status == 0;
}

// Writes one whole result. It returns false, and raises, only if it cannot even write a failure.
static bool put_result(Buffer *results, PyObject *handler, PyObject *argument, bool *failed) {
    size_t start = results->size;
    *failed = !put_outputs(results, handler, argument) || !buffer_add_byte(results, DONE);
    if (!*failed)
        return true;
    results->size = start;
    PyObject *error = PyErr_GetRaisedException();
    PyObject *message = PyObject_CallOneArg(describe, error);
    Py_DECREF(error);
    bool is_written = message && buffer_add_byte(results, FAILED) && put_text(results, message);
    Py_XDECREF(message);
    return is_written;
}

// Asks the host whether to start another record. Returns 1, 0, or -1 for an error.
static int may_proceed(PyObject *proceed, bool failed) {
    PyObject *answer = PyObject_CallOneArg(proceed, failed ? Py_True : Py_False);
    int truth = answer ? PyObject_IsTrue(answer) : -1;
    Py_XDECREF(answer);
    return truth;
}

PyObject *process_batch(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *batch, *transform, *proceed;
    if (!PyArg_ParseTuple(args, "SOO", &batch, &transform, &proceed))
        return NULL;
    Cursor cursor = cursor_on(batch);
    uint32_t flags, count;
    if (!take_into(&cursor, &flags, sizeof flags) || !take_into(&cursor, &count, sizeof count))
        return NULL;
    PyObject *partition = take_i32(&cursor);
    PyObject *topic = partition ? take_text(&cursor) : NULL;

    Buffer results;
    buffer_open(&results);
    bool is_sound = topic != NULL, failed = false;
    for (uint32_t index = 0; is_sound && index < count; index++) {
        if (flags & STEPWISE && index > 0) {
            int answer = may_proceed(proceed, failed);
            is_sound = answer >= 0;
            if (answer != 1)
                break;
        }
        PyObject *record = take_record(&cursor, topic, partition);
        is_sound = record && put_result(&results, transform, record, &failed);
        Py_XDECREF(record);
    }
    Py_XDECREF(partition);
    Py_XDECREF(topic);
    return buffer_finish(&results, is_sound);
}

PyObject *run_handler(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *handler, *argument;
    if (!PyArg_ParseTuple(args, "OO", &handler, &argument))
        return NULL;
    Buffer results;
    buffer_open(&results);
    bool failed;
    return buffer_finish(&results, put_result(&results, handler, argument, &failed));
}
