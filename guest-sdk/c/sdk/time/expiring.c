#include "call.h"

static shape shape_of(const ichido_expiring *values) {
    return (shape){.kind = KIND_EXPIRING, .name = values->name, .first = values->keep_ms};
}

const char *ichido_expiring_get(const ichido_expiring *values, ichido_bytes key,
                                const ichido_record *record, ichido_bytes *value) {
    operation get = {.op = OP_GET_VALUE, .key = key, .time = time_of(record)};
    reply answer;
    const char *error = ichido_time_call(shape_of(values), get, &answer);
    item found;
    *value = read_item(&answer, &found) ? found.first : (ichido_bytes){0};
    return error;
}

const char *ichido_expiring_put(const ichido_expiring *values, ichido_bytes key,
                                const ichido_record *record, ichido_bytes value) {
    operation put = {
        .op = OP_PUT_VALUE, .key = key, .time = time_of(record), .value = not_null(value)};
    return ichido_time_call(shape_of(values), put, NULL);
}

const char *ichido_expiring_delete(const ichido_expiring *values, ichido_bytes key) {
    return ichido_time_call(shape_of(values), (operation){.op = OP_DELETE_VALUE, .key = key}, NULL);
}

const char *ichido_expiring_expire(const ichido_expiring *values, const ichido_timer *timer) {
    return ichido_time_fire(shape_of(values), timer, NULL);
}
