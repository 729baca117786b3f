#include "call.h"

const char ICHIDO_LATE[] = "the record is late: event time has passed it";

static void write_shape(buffer *out, const shape *helper) {
    write_u8(out, helper->kind);
    write_u8(out, helper->flags);
    write_bytes(out, ichido_text(helper->name));
    write_bytes(out, ichido_text(helper->zone));
    write_bytes(out, ichido_text(helper->topics));
    write_i64(out, helper->first);
    write_i64(out, helper->second);
    write_i64(out, helper->grace);
    write_i64(out, helper->corrections);
}

// Writes a record as one field, whose length is filled in last.
static void write_record(buffer *out, const ichido_record *record) {
    write_i32(out, 0);
    size_t start = out->len;
    write_i32(out, record->partition);
    write_i64(out, record->offset);
    write_i64(out, time_of(record));
    write_bytes(out, not_null(ichido_text(record->topic)));
    write_bytes(out, record->key);
    write_bytes(out, record->value);
    write_headers(out, record->headers, record->header_count);
    int32_t length = (int32_t)(out->len - start);
    memcpy(out->data + start - sizeof length, &length, sizeof length);
}

static void write_operation(buffer *out, const operation *request) {
    write_u8(out, request->op);
    write_i64(out, request->time);
    write_i64(out, request->end);
    write_bytes(out, not_null(request->key));
    write_bytes(out, request->extra);
    if (request->record)
        write_record(out, request->record);
    else
        write_bytes(out, request->value);
}

const char *ichido_time_call(shape helper, operation request, reply *answer) {
    if (answer)
        *answer = (reply){.status = STATUS_NO};
    if (!helper.name)
        return "a helper needs a name";
    if (helper.mistake)
        return ichido_format("%s: %s", helper.name, helper.mistake);

    static buffer encoded;
    encoded.len = 0;
    write_shape(&encoded, &helper);
    write_operation(&encoded, &request);
    reply got = read_reply(ichido_call_helper((ichido_bytes){encoded.data, encoded.len}));
    if (got.status == STATUS_LATE)
        return ICHIDO_LATE;
    if (got.status == STATUS_REFUSED)
        return message_of(got);
    if (answer)
        *answer = got;
    return NULL;
}

const char *ichido_time_fire(shape helper, const ichido_timer *timer, reply *answer) {
    reply got;
    operation request = {.op = OP_TIMER, .key = timer->key, .time = timer->at};
    const char *error = ichido_time_call(helper, request, &got);
    if (answer)
        *answer = got;
    item result;
    if (read_item(&got, &result))
        ichido_stamp_timer(result.timestamp);
    return error;
}

const ichido_record *ichido_time_read_record(ichido_bytes field) {
    if (!field.data)
        return NULL;
    const uint8_t *in = field.data, *end = field.data + field.len;
    ichido_record *record = ichido_alloc(sizeof *record);
    record->partition = read_i32(&in);
    read_position(&in, record);
    record->topic = string_of(read_bytes(&in));
    record->key = read_bytes(&in);
    record->value = read_bytes(&in);

    size_t field_count = 0;
    for (const uint8_t *ahead = in; ahead < end; field_count++)
        read_bytes(&ahead);
    record->header_count = field_count / 2;
    ichido_header *headers = ichido_alloc(record->header_count * sizeof *headers);
    for (size_t i = 0; i < record->header_count; i++) {
        headers[i].name = read_bytes(&in);
        headers[i].value = read_bytes(&in);
    }
    record->headers = headers;
    return record;
}
