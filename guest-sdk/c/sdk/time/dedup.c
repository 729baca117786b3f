#include "call.h"

static shape shape_of(const ichido_dedup *dedup) {
    return (shape){.kind = KIND_DEDUP,
                   .flags = dedup->clock == ICHIDO_WALL_TIME ? FLAG_WALL_TIME : 0,
                   .name = dedup->name,
                   .first = dedup->keep_ms};
}

const char *ichido_dedup_insert(const ichido_dedup *dedup, ichido_bytes id,
                                const ichido_record *record, bool *is_new) {
    operation insert = {.op = OP_INSERT_ID, .key = id, .time = time_of(record)};
    reply answer;
    const char *error = ichido_time_call(shape_of(dedup), insert, &answer);
    *is_new = answer.status == STATUS_YES;
    return error;
}

const char *ichido_dedup_expire(const ichido_dedup *dedup, const ichido_timer *timer) {
    return ichido_time_fire(shape_of(dedup), timer, NULL);
}
