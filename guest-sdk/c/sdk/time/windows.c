#include "call.h"

static const char *mistake_in(const ichido_windows *windows) {
    int extents = (windows->size_ms != 0) + (windows->gap_ms != 0) + (windows->calendar != 0);
    if (extents != 1)
        return "give exactly one of size_ms, gap_ms and calendar";
    if ((unsigned)windows->calendar > ICHIDO_MONTH)
        return "calendar must be ICHIDO_DAY, ICHIDO_WEEK or ICHIDO_MONTH";
    if (windows->hop_ms && !windows->size_ms)
        return "hop_ms needs size_ms";
    if (windows->zone && !windows->calendar)
        return "zone needs calendar";
    if (!windows->add)
        return "windows need an add function";
    if (windows->gap_ms && !windows->merge)
        return "sessions need a merge function";
    return NULL;
}

static shape shape_of(const ichido_windows *windows) {
    shape helper = {.flags = windows->partial ? FLAG_PARTIAL : 0,
                    .name = windows->name,
                    .zone = windows->zone,
                    .topics = windows->topics,
                    .grace = windows->grace_ms,
                    .corrections = windows->corrections_ms,
                    .mistake = mistake_in(windows)};
    if (windows->calendar) {
        helper.kind = KIND_DAYS + (windows->calendar - ICHIDO_DAY);
    } else if (windows->gap_ms) {
        helper.kind = KIND_SESSIONS;
        helper.first = windows->gap_ms;
    } else {
        helper.kind = KIND_FIXED_WINDOWS;
        helper.first = windows->size_ms;
        helper.second = windows->hop_ms ? windows->hop_ms : windows->size_ms;
    }
    return helper;
}

const char *ichido_window_update(const ichido_windows *windows, ichido_bytes key,
                                 const ichido_record *record) {
    return ichido_window_update_in(windows, NULL, key, record);
}

const char *ichido_window_update_in(const ichido_windows *windows, const char *zone,
                                    ichido_bytes key, const ichido_record *record) {
    shape helper = shape_of(windows);
    operation open = {
        .op = OP_OPEN_WINDOWS, .key = key, .time = time_of(record), .extra = ichido_text(zone)};
    reply opened;
    const char *error = ichido_time_call(helper, open, &opened);
    for (item window; !error && read_item(&opened, &window);) {
        ichido_bytes value = window.first;
        if (window.second.data && (error = windows->merge(&value, window.second)))
            return error;
        if ((error = windows->add(&value, record)))
            return error;
        operation store = {.op = OP_STORE_WINDOW,
                           .key = key,
                           .time = window.start,
                           .end = window.end,
                           .value = not_null(value)};
        error = ichido_time_call(helper, store, NULL);
    }
    return error;
}

const char *ichido_window_close(const ichido_windows *windows, const ichido_timer *timer,
                                const ichido_window **closed) {
    reply answer;
    const char *error = ichido_time_fire(shape_of(windows), timer, &answer);
    *closed = NULL;
    item found;
    if (read_item(&answer, &found)) {
        ichido_window *window = ichido_alloc(sizeof *window);
        *window = (ichido_window){found.key, found.start, found.end, found.first, found.second};
        *closed = window;
    }
    return error;
}
