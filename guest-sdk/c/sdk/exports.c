// The batch world, as docs/batch-abi.md in Ichido's repository lays it out. Wasm is little-endian,
// so integers are copied as they are.
#include "internal.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPORT(name) __attribute__((export_name("ichido:transform/" name)))

enum { FLAG_STEPWISE = 1, NULL_LENGTH = -1 };
enum { TAG_DONE, TAG_OUTPUT, TAG_FAILED };

__attribute__((import_module("ichido:transform/batch-control@0.1.0"), import_name("proceed"))) bool
host_proceed(bool failed);

__attribute__((weak)) const char *ichido_init(void) { return NULL; }

__attribute__((weak)) const char *ichido_on_timer(const ichido_timer *timer) {
    (void)timer;
    return "a timer is due, but ichido_on_timer is not defined";
}

// What an import returns lasts for one record, but an export's argument for the whole call.
static bool in_call;

__attribute__((export_name("cabi_realloc"))) void *cabi_realloc(void *old, size_t old_size,
                                                                size_t align, size_t size) {
    (void)old, (void)old_size, (void)align;
    return in_call ? ichido_alloc(size) : ichido_resize(NULL, size);
}

static int32_t read_i32(const uint8_t **in) {
    int32_t n;
    memcpy(&n, *in, sizeof n);
    *in += sizeof n;
    return n;
}

static int64_t read_i64(const uint8_t **in) {
    int64_t n;
    memcpy(&n, *in, sizeof n);
    *in += sizeof n;
    return n;
}

static ichido_bytes read_bytes(const uint8_t **in) {
    int32_t length = read_i32(in);
    if (length == NULL_LENGTH)
        return (ichido_bytes){0};
    *in += length;
    return (ichido_bytes){*in - length, (size_t)length};
}

static void read_record(const uint8_t **in, ichido_record *record) {
    record->offset = read_i64(in);
    int64_t timestamp = read_i64(in);
    record->has_timestamp = timestamp != INT64_MIN;
    record->timestamp = record->has_timestamp ? timestamp : 0;
    record->key = read_bytes(in);
    record->value = read_bytes(in);
    size_t count = (size_t)read_i32(in);
    ichido_header *headers = count ? ichido_alloc(count * sizeof *headers) : NULL;
    for (size_t i = 0; i < count; i++) {
        headers[i].name = read_bytes(in);
        headers[i].value = read_bytes(in);
    }
    record->headers = headers;
    record->header_count = count;
}

// The host reads the first two fields as the export's result. The buffer serves every call.
static struct {
    uint8_t *data;
    size_t len, capacity;
} results;

static void write_raw(const void *data, size_t len) {
    if (len > results.capacity - results.len) {
        uint64_t wanted = 2 * ((uint64_t)results.len + len);
        results.capacity = wanted > SIZE_MAX ? SIZE_MAX : (size_t)wanted;
        results.data = ichido_resize(results.data, results.capacity);
    }
    memcpy(results.data + results.len, data, len);
    results.len += len;
}

static void write_tag(uint8_t tag) { write_raw(&tag, sizeof tag); }

static void write_i32(int32_t n) { write_raw(&n, sizeof n); }

static void write_i64(int64_t n) { write_raw(&n, sizeof n); }

static void write_bytes(ichido_bytes bytes) {
    write_i32(bytes.data ? (int32_t)bytes.len : NULL_LENGTH);
    if (bytes.data)
        write_raw(bytes.data, bytes.len);
}

void ichido_emit(ichido_output output) {
    write_tag(TAG_OUTPUT);
    write_bytes(ichido_text(output.topic));
    write_i32(output.has_partition ? output.partition : INT32_MIN);
    write_i64(output.has_timestamp ? output.timestamp : INT64_MIN);
    write_bytes(output.key);
    write_bytes(output.value);
    write_i32((int32_t)output.header_count);
    for (size_t i = 0; i < output.header_count; i++) {
        ichido_bytes name = output.headers[i].name;
        write_bytes(name.data ? name : ichido_text(""));
        write_bytes(output.headers[i].value);
    }
}

static void close_result(const char *error) {
    write_tag(error ? TAG_FAILED : TAG_DONE);
    if (error)
        write_bytes(ichido_text(error));
    ichido_free_all();
}

static void begin_call(void) {
    in_call = true;
    results.len = 0;
}

static void *end_call(void *argument) {
    in_call = false;
    free(argument);
    return &results;
}

EXPORT("initializer@0.1.0#init") void *export_init(void) {
    static struct {
        bool failed;
        ichido_bytes message;
    } result;
    setvbuf(stdout, NULL, _IOLBF, 0);
    begin_call();
    result.message = ichido_text(ichido_init());
    result.failed = result.message.data != NULL;
    if (!result.failed)
        ichido_free_all();
    end_call(NULL);
    return &result;
}

EXPORT("batch-processor@0.1.0#process-batch")
void *export_process_batch(uint8_t *batch, size_t len) {
    (void)len;
    begin_call();
    const uint8_t *in = batch;
    bool stepwise = read_i32(&in) & FLAG_STEPWISE;
    int32_t count = read_i32(&in);
    ichido_record record = {.partition = read_i32(&in)};
    ichido_bytes name = read_bytes(&in);
    char *topic = memcpy(ichido_resize(NULL, name.len + 1), name.data, name.len);
    topic[name.len] = '\0';
    record.topic = topic;

    bool failed = false;
    for (int32_t i = 0; i < count; i++) {
        if (stepwise && i > 0 && !host_proceed(failed))
            break;
        read_record(&in, &record);
        const char *error = ichido_transform(&record);
        failed = error != NULL;
        close_result(error);
    }
    free(topic);
    return end_call(batch);
}

EXPORT("batch-timer-handler@0.1.0#on-timer")
void *export_on_timer(int32_t partition, ichido_clock clock, uint8_t *key, size_t len, int64_t at) {
    begin_call();
    close_result(ichido_on_timer(&(ichido_timer){partition, clock, {key, len}, at}));
    return end_call(key);
}
