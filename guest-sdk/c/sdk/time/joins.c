#include "call.h"

static bool is_of_tables(const ichido_join *join) {
    return join->kind == ICHIDO_INNER_TABLES || join->kind == ICHIDO_LEFT_TABLES;
}

static const char *mistake_in(const ichido_join *join) {
    if ((unsigned)join->kind > ICHIDO_LEFT_TABLES)
        return "kind must be an ichido_join_kind";
    if (!join->combine)
        return "a join needs a combine function";
    if (join->foreign_key && !is_of_tables(join))
        return "only a join of tables has a foreign_key";
    if (is_of_tables(join) && (join->before_ms || join->after_ms))
        return "a join of tables has no before_ms or after_ms";
    if (join->kind == ICHIDO_AS_OF_JOIN && join->after_ms)
        return "an as-of join has no after_ms";
    return NULL;
}

static shape shape_of(const ichido_join *join) {
    return (shape){.kind = KIND_INNER_JOIN + join->kind,
                   .flags = (join->partial ? FLAG_PARTIAL : 0) |
                            (join->foreign_key ? FLAG_FOREIGN_KEY : 0),
                   .name = join->name,
                   .topics = join->topics,
                   .first = join->before_ms,
                   .second = join->after_ms,
                   .mistake = mistake_in(join)};
}

static const char *combine_each(const ichido_join *join, reply pairs) {
    int64_t outer_stamp = ichido_stamp;
    const char *error = NULL;
    for (item pair; !error && read_item(&pairs, &pair);) {
        ichido_stamp = pair.timestamp == NO_TIME ? outer_stamp : pair.timestamp;
        const ichido_record *left = ichido_time_read_record(pair.first);
        if (!left && is_of_tables(join))
            ichido_emit((ichido_output){.key = pair.key});
        else
            error = join->combine(left, ichido_time_read_record(pair.second));
    }
    ichido_stamp = outer_stamp;
    return error;
}

const char *ichido_join_add(const ichido_join *join, ichido_side side, ichido_bytes key,
                            const ichido_record *record) {
    bool is_left = side == ICHIDO_LEFT_SIDE;
    operation add = {.op = is_left ? OP_ADD_LEFT : OP_ADD_RIGHT, .key = key, .record = record};
    if (join->foreign_key && is_left && record->value.data) {
        const char *error = join->foreign_key(record, &add.extra);
        if (error)
            return error;
    }
    reply pairs;
    const char *error = ichido_time_call(shape_of(join), add, &pairs);
    return error ? error : combine_each(join, pairs);
}

const char *ichido_join_fire(const ichido_join *join, const ichido_timer *timer) {
    reply pairs;
    const char *error = ichido_time_fire(shape_of(join), timer, &pairs);
    return error ? error : combine_each(join, pairs);
}
