#include <assert.h>
#include <ichido_testing.h>
#include <stdlib.h>

static void run(const char *action, const char *key, const char *value) {
    ichido_header header = {ichido_text("do"), ichido_text(action)};
    ichido_record record = {.key = ichido_text(key),
                            .value = ichido_text(value),
                            .headers = &header,
                            .header_count = 1};
    assert(ichido_transform(&record) == NULL);
}

// The fake host serves every call.
int main(void) {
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
