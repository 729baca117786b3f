#include <assert.h>
#include <ichido_testing.h>
#include <stdio.h>

static void upper_cases_the_value_and_keeps_the_key(void) {
    ichido_test_reset();
    ichido_record record = {.key = ichido_text("id"), .value = ichido_text("hello")};
    assert(ichido_transform(&record) == NULL);

    const ichido_output *outputs;
    assert(ichido_test_outputs(&outputs) == 1);
    assert(ichido_equals(outputs[0].key, "id"));
    assert(ichido_equals(outputs[0].value, "HELLO"));
}

int main(void) {
    upper_cases_the_value_and_keeps_the_key();
    puts("ok");
}
