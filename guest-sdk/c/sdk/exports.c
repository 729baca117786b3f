// The batch world, as docs/batch-abi.md in Ichido's repository lays it out.
#include "wire.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPORT(name) __attribute__((export_name("ichido:transform/" name)))

enum { FLAG_STEPWISE = 1 };
enum { TAG_DONE, TAG_OUTPUT, TAG_FAILED };

__attribute__((import_module("ichido:transform/batch-control@0.1.0"), import_name("proceed"))) bool
host_proceed(bool failed);

__attribute__((weak)) const char *ichido_init(void) { return NULL; }

// What an import returns lasts for one record, but an export's argument for the whole call.
static bool in_call;

__attribute__((export_name("cabi_realloc"))) void *cabi_realloc(void *old, size_t old_size,
                                                                size_t align, size_t size) {
    (void)old, (void)old_size, (void)align;
    return in_call ? ichido_alloc(size) : ichido_resize(NULL, size);
}

static void read_record(const uint8_t **in, ichido_record *record) {
    read_position(in, record);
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

// The host reads this as the export's result. It serves every call.
static buffer results;

void ichido_emit(ichido_output output) {
    write_u8(&results, TAG_OUTPUT);
    write_bytes(&results, ichido_text(output.topic));
    write_i32(&results, output.has_partition ? output.partition : INT32_MIN);
    write_i64(&results, output.has_timestamp ? output.timestamp : ichido_stamp);
    write_bytes(&results, output.key);
    write_bytes(&results, output.value);
    write_i32(&results, (int32_t)output.header_count);
    write_headers(&results, output.headers, output.header_count);
}

static void close_result(const char *error) {
    write_u8(&results, error ? TAG_FAILED : TAG_DONE);
    if (error)
        write_bytes(&results, ichido_text(error));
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
    close_result(ichido_run_timer(&(ichido_timer){partition, clock, {key, len}, at}));
    return end_call(key);
}
