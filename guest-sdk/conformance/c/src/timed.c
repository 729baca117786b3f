#include "timed.h"
#include "text.h"

#include <ichido_time.h>
#include <inttypes.h>
#include <string.h>

#define COUNT(array) (sizeof array / sizeof *array)

enum { SPAN = 100, GRACE = 20 };

static bool is(const char *text, const char *other) { return strcmp(text, other) == 0; }

static const char *merge(ichido_bytes *total, ichido_bytes amount) {
    *total = ichido_text(ichido_format("%" PRId64, number(*total) + number(amount)));
    return NULL;
}

static const char *add(ichido_bytes *total, const ichido_record *record) {
    return merge(total, record->value);
}

static const char *describe(const ichido_record *side) {
    if (!side)
        return "none";
    return side->value.data ? string(side->value) : "null";
}

static const char *pair(const ichido_record *left, const ichido_record *right) {
    const char *value = ichido_format("%s+%s", describe(left), describe(right));
    ichido_emit(ichido_with_value(left ? left : right, ichido_text(value)));
    return NULL;
}

static const char *after_arrow(const ichido_record *left, ichido_bytes *key) {
    const char *arrow = strchr(string(left->value), '>');
    if (arrow)
        *key = ichido_text(arrow + 1);
    return NULL;
}

static const ichido_windows WINDOWS[] = {
    {.name = "tumbling", .size_ms = SPAN, .grace_ms = GRACE, .add = add},
    {.name = "hopping", .size_ms = SPAN, .hop_ms = 40, .add = add},
    {.name = "sessions", .gap_ms = SPAN, .add = add, .merge = merge},
    {.name = "patient", .gap_ms = SPAN, .grace_ms = GRACE, .add = add, .merge = merge},
    {.name = "correcting", .size_ms = SPAN, .corrections_ms = SPAN, .add = add},
    {.name = "days", .calendar = ICHIDO_DAY, .zone = "America/New_York", .add = add},
    {.name = "foreign-group", .size_ms = SPAN, .add = add},
    {.name = "partial-group", .size_ms = SPAN, .partial = true, .add = add},
};
static const ichido_join JOINS[] = {
    {"inner", ICHIDO_INNER_JOIN, .before_ms = SPAN, .after_ms = SPAN, .combine = pair},
    {"left", ICHIDO_LEFT_JOIN, .before_ms = SPAN, .after_ms = SPAN, .combine = pair},
    {"outer", ICHIDO_OUTER_JOIN, .after_ms = SPAN, .combine = pair},
    {"as-of", ICHIDO_AS_OF_JOIN, .before_ms = SPAN, .combine = pair},
    {"tables", ICHIDO_INNER_TABLES, .combine = pair},
    {"foreign", ICHIDO_LEFT_TABLES, .combine = pair, .foreign_key = after_arrow},
};
static const ichido_order ORDER = {.name = "order"};
static const ichido_dedup SEEN = {.name = "seen", .keep_ms = SPAN};
static const ichido_expiring SUMS = {.name = "sums", .keep_ms = SPAN};

static const char *update(const ichido_windows *windows, const ichido_record *record) {
    if (windows->calendar && is(record->topic, "right"))
        return ichido_window_update_in(windows, "Asia/Tokyo", record->key, record);
    ichido_bytes key = strstr(windows->name, "-group") ? ichido_text("all") : record->key;
    return ichido_window_update(windows, key, record);
}

static const char *copy_if_new(const ichido_record *record) {
    bool is_new;
    const char *error = ichido_dedup_insert(&SEEN, record->key, record, &is_new);
    if (is_new)
        ichido_emit(ichido_with_value(record, record->value));
    return error;
}

static const char *keep_running_sum(const ichido_record *record) {
    ichido_bytes total;
    const char *error = ichido_expiring_get(&SUMS, record->key, record, &total);
    if (error)
        return error;
    add(&total, record);
    error = ichido_expiring_put(&SUMS, record->key, record, total);
    if (!error)
        ichido_emit(ichido_with_value(record, total));
    return error;
}

static const char *act_once(const char *action, const ichido_record *record) {
    const char *name = is(action, "patient-sessions") ? "patient" : action;
    for (size_t i = 0; i < COUNT(WINDOWS); i++)
        if (is(name, WINDOWS[i].name))
            return update(&WINDOWS[i], record);
    for (size_t i = 0; i < COUNT(JOINS); i++) {
        if (is(name, JOINS[i].name)) {
            ichido_side side = is(record->topic, "left") ? ICHIDO_LEFT_SIDE : ICHIDO_RIGHT_SIDE;
            return ichido_join_add(&JOINS[i], side, record->key, record);
        }
    }
    if (strncmp(action, "ordered", strlen("ordered")) == 0)
        return ichido_order_hold(&ORDER, record);
    if (is(action, "dedup"))
        return copy_if_new(record);
    if (is(action, "expiring"))
        return keep_running_sum(record);
    if (is(action, "forget"))
        return ichido_expiring_delete(&SUMS, record->key);
    return "unknown action";
}

const char *timed_act(const char *action, const ichido_record *record) {
    if (strncmp(action, "twice:", strlen("twice:")) == 0) {
        action += strlen("twice:");
        ichido_record twin = *record;
        twin.partition++;
        const char *error = timed_act(action, record);
        return error ? error : timed_act(action, &twin);
    }
    const char *error = act_once(action, record);
    if (error != ICHIDO_LATE)
        return error;
    ichido_emit(ichido_with_value(record, ichido_text("late")));
    return NULL;
}

static const char *emit_if_closed(const ichido_windows *windows, const ichido_timer *timer) {
    const ichido_window *closed;
    const char *error = ichido_window_close(windows, timer, &closed);
    if (!closed)
        return error;
    const char *value = ichido_format("%" PRId64 "..%" PRId64 " %s", closed->start, closed->end,
                                      string(closed->value));
    if (closed->replaces.data)
        value = ichido_format("%s was %s", value, string(closed->replaces));
    ichido_emit((ichido_output){.key = closed->key, .value = ichido_text(value)});
    return NULL;
}

static const char *act_if_released(const ichido_timer *timer) {
    const ichido_record *record;
    const char *error = ichido_order_release(&ORDER, timer, &record);
    if (!record)
        return error;
    const char *dash = strchr(string(ichido_find_header(record, "do")), '-');
    if (dash)
        return timed_act(dash + 1, record);
    ichido_emit(ichido_with_value(record, record->value));
    return NULL;
}

const char *timed_fire(const ichido_timer *timer) {
    const char *error = ichido_dedup_expire(&SEEN, timer);
    if (!error)
        error = ichido_expiring_expire(&SUMS, timer);
    for (size_t i = 0; !error && i < COUNT(WINDOWS); i++)
        error = emit_if_closed(&WINDOWS[i], timer);
    for (size_t i = 0; !error && i < COUNT(JOINS); i++)
        error = ichido_join_fire(&JOINS[i], timer);
    return error ? error : act_if_released(timer);
}
