#include "scripted_cases.h"

#include <assert.h>
#include <ichido_testing.h>
#include <ichido_time.h>
#include <stdlib.h>
#include <string.h>

static void run(const char *action, const char *key, const char *value) {
    ichido_header header = {ichido_text("do"), ichido_text(action)};
    ichido_record record = {.key = ichido_text(key),
                            .value = ichido_text(value),
                            .headers = &header,
                            .header_count = 1};
    assert(ichido_transform(&record) == NULL);
}

static void the_test_host_serves_every_call(void) {
    setenv("NAME", "value", 1);
    ichido_test_table_put("prices", ichido_text("tea"), ichido_text("3"));
    ichido_test_set_now(ICHIDO_EVENT_TIME, 7);
    static const char *const steps[][3] = {
        {"put", "c", "C"}, {"put", "a", "A"},    {"put", "b", "B"},
        {"put", "d", "D"}, {"delete", "b"},      {"scan", "a", "d"},
        {"get", "d"},      {"config", "NAME"},   {"lookup", "tea"},
        {"now"},           {"set", "kept", "9"}, {"set", "gone", "9"},
        {"cancel", "gone"}};
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++)
        run(steps[i][0], steps[i][1], steps[i][2]);

    const char *want[] = {"A", "C", "D", "value", "3", "7"};
    const ichido_output *outputs;
    assert(ichido_test_outputs(&outputs) == sizeof want / sizeof *want);
    for (size_t i = 0; i < sizeof want / sizeof *want; i++)
        assert(ichido_equals(outputs[i].value, want[i]));
    int64_t at;
    assert(ichido_test_timer(ICHIDO_EVENT_TIME, ichido_text("kept"), &at) && at == 9);
    assert(!ichido_test_timer(ICHIDO_EVENT_TIME, ichido_text("gone"), &at));
    assert(ichido_test_watermark_hold() == 1);
    ichido_test_reset();
    assert(ichido_test_outputs(&outputs) == 0 && !ichido_state_get(ichido_text("a")).data);
}

static const char *keep_last(ichido_bytes *value, const ichido_record *record) {
    *value = record->value;
    return NULL;
}

static void mistakes_are_errors(void) {
    ichido_test_reset();
    ichido_record record = {.has_timestamp = true};
    ichido_windows windows = {.name = "w", .size_ms = 1, .gap_ms = 1, .add = keep_last};
    assert(strstr(ichido_window_update(&windows, record.key, &record), "exactly one"));
    windows = (ichido_windows){"w", .calendar = ICHIDO_MONTH, .zone = "UTC", .add = keep_last};
    assert(strstr(ichido_window_update_in(&windows, "Mars/Tharsis", record.key, &record), "Mars"));
    record.has_timestamp = false;
    assert(strstr(ichido_window_update(&windows, record.key, &record), "timestamp"));
}

int main(void) {
    the_test_host_serves_every_call();
    mistakes_are_errors();
    check_scripted_cases();
}
