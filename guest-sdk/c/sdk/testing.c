#include "ichido_testing.h"
#include "internal.h"

#include <stdio.h>
#include <string.h>

// State, timers, clocks and tables share one sorted list. No topic's name holds a space.
static const char STATE[] = " state", CLOCKS[] = " clocks";
static const char *const TIMERS[] = {" event-time timers", " wall-time timers"};

typedef struct item {
    const char *space;
    ichido_entry entry;
    struct item *next;
} item;

static item *items;
static ichido_output *emitted;
static size_t emitted_count;

static void *copy(const void *data, size_t size) {
    return data ? memcpy(ichido_alloc(size), data, size) : NULL;
}

static ichido_bytes copy_bytes(ichido_bytes bytes) {
    return (ichido_bytes){copy(bytes.data, bytes.len), bytes.len};
}

static int compare(ichido_bytes a, ichido_bytes b) {
    size_t shared = a.len < b.len ? a.len : b.len;
    int order = shared ? memcmp(a.data, b.data, shared) : 0;
    return order ? order : (a.len > b.len) - (a.len < b.len);
}

// The link that points to this key's item, or to the end of the list.
static item **find(const char *space, ichido_bytes key) {
    item **link = &items;
    while (*link && (strcmp((*link)->space, space) || compare((*link)->entry.key, key)))
        link = &(*link)->next;
    return link;
}

static ichido_bytes get(const char *space, ichido_bytes key) {
    item *found = *find(space, key);
    return found ? found->entry.value : (ichido_bytes){0};
}

static void drop(const char *space, ichido_bytes key) {
    item **link = find(space, key);
    if (*link)
        *link = (*link)->next;
}

static void put(const char *space, ichido_bytes key, ichido_bytes value) {
    drop(space, key);
    item **link = &items;
    while (*link && compare((*link)->entry.key, key) < 0)
        link = &(*link)->next;
    item fresh = {ichido_format("%s", space), {copy_bytes(key), copy_bytes(value)}, *link};
    *link = copy(&fresh, sizeof fresh);
}

static bool get_time(const char *space, ichido_bytes key, int64_t *time) {
    ichido_bytes found = get(space, key);
    if (found.data)
        memcpy(time, found.data, sizeof *time);
    return found.data != NULL;
}

static void put_time(const char *space, ichido_bytes key, int64_t time) {
    put(space, key, (ichido_bytes){(const uint8_t *)&time, sizeof time});
}

void ichido_emit(ichido_output output) {
    ichido_header *headers = copy(output.headers, output.header_count * sizeof *headers);
    for (size_t i = 0; i < output.header_count; i++)
        headers[i] = (ichido_header){copy_bytes(headers[i].name), copy_bytes(headers[i].value)};
    output.headers = headers;
    output.topic = output.topic ? ichido_format("%s", output.topic) : NULL;
    output.key = copy_bytes(output.key);
    output.value = copy_bytes(output.value);
    emitted = ichido_resize(emitted, (emitted_count + 1) * sizeof output);
    emitted[emitted_count++] = output;
}

void ichido_log(ichido_level level, const char *message) {
    static const char *const names[] = {"debug", "info", "warn", "error"};
    fprintf(stderr, "%s: %s\n", names[level], message);
}

ichido_bytes ichido_table_get(const char *topic, ichido_bytes key) { return get(topic, key); }

ichido_bytes ichido_state_get(ichido_bytes key) { return get(STATE, key); }

void ichido_state_put(ichido_bytes key, ichido_bytes value) {
    put(STATE, key, value.data ? value : ichido_text(""));
}

void ichido_state_delete(ichido_bytes key) { drop(STATE, key); }

size_t ichido_state_scan(ichido_bytes start, ichido_bytes end, uint32_t limit,
                         const ichido_entry **entries) {
    size_t room = 0, count = 0;
    for (item *at = items; at; at = at->next)
        room++;
    ichido_entry *found = ichido_alloc(room * sizeof *found);
    for (item *at = items; at && count < limit; at = at->next)
        if (!strcmp(at->space, STATE) && compare(at->entry.key, start) >= 0 &&
            (!end.data || compare(at->entry.key, end) < 0))
            found[count++] = at->entry;
    *entries = found;
    return count;
}

bool ichido_now(ichido_clock clock, int64_t *now) {
    return get_time(CLOCKS, ichido_text(TIMERS[clock]), now);
}

void ichido_timer_set(ichido_clock clock, ichido_bytes key, int64_t at) {
    put_time(TIMERS[clock], key, at);
}

void ichido_timer_cancel(ichido_clock clock, ichido_bytes key) { drop(TIMERS[clock], key); }

static int64_t watermark_hold;

void ichido_hold_watermark(int64_t ms) {
    if (ms > watermark_hold)
        watermark_hold = ms;
}

int64_t ichido_test_watermark_hold(void) { return watermark_hold; }

void ichido_test_reset(void) {
    watermark_hold = 0;
    items = NULL;
    emitted_count = 0;
    ichido_free_all();
}

size_t ichido_test_outputs(const ichido_output **outputs) {
    *outputs = emitted;
    return emitted_count;
}

void ichido_test_table_put(const char *topic, ichido_bytes key, ichido_bytes value) {
    put(topic, key, value);
}

void ichido_test_set_now(ichido_clock clock, int64_t now) {
    put_time(CLOCKS, ichido_text(TIMERS[clock]), now);
}

bool ichido_test_timer(ichido_clock clock, ichido_bytes key, int64_t *at) {
    return get_time(TIMERS[clock], key, at);
}
