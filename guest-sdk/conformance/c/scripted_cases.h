// Runs the scripted cases of time-cases.json through the test host.
#ifndef SCRIPTED_CASES_H
#define SCRIPTED_CASES_H

#include "src/text.h"

#include <assert.h>
#include <ichido_testing.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

// The part of the table that is still to be read. Its strings have no escapes.
static char *unread;

static bool is(const char *text, const char *other) { return strcmp(text, other) == 0; }

// Reads this bracket or brace, if it comes next.
static bool take(char mark) {
    unread += strspn(unread, " \r\n,:");
    if (*unread != mark)
        return false;
    unread++;
    return true;
}

// Reads a string, a number or a boolean.
static const char *next_value(void) {
    size_t length = take('"') ? strcspn(unread, "\"") : strcspn(unread, ",\r\n");
    assert(unread[length] != '\0');
    unread += length + 1;
    return ichido_format("%.*s", (int)length, unread - length - 1);
}

static const char *run_command(const char *command) {
    char word[5][64] = {0};
    sscanf(command, "%63s %63s %63s %63s %63s", word[0], word[1], word[2], word[3], word[4]);
    if (is(word[0], "advance"))
        return ichido_test_advance(ICHIDO_EVENT_TIME, atoll(word[1]));
    if (is(word[0], "wall"))
        return ichido_test_advance(ICHIDO_WALL_TIME, atoll(word[1]));
    if (is(word[0], "watermark"))
        return ichido_test_watermark(word[1], atoll(word[2]));
    if (is(word[0], "idle"))
        return ichido_test_idle(word[1]);
    ichido_header header = {ichido_text("do"), ichido_text(word[0])};
    const char *value = is(word[4], "null") ? NULL : word[4];
    return ichido_test_send((ichido_record){.topic = word[1],
                                            .key = ichido_text(word[2]),
                                            .has_timestamp = true,
                                            .timestamp = atoll(word[3]),
                                            .value = ichido_text(value),
                                            .headers = &header,
                                            .header_count = 1});
}

static const char *line_of(ichido_output output) {
    const char *line = output.value.data ? string(output.value) : "null";
    if (output.key.data)
        line = ichido_format("%s %s", string(output.key), line);
    return output.has_timestamp ? ichido_format("%s @%" PRId64, line, output.timestamp) : line;
}

// `wanted` has a semicolon after each output.
static void check_step(const char *name, const char *command, const char *wanted) {
    const ichido_output *outputs;
    size_t first = ichido_test_outputs(&outputs);
    const char *got = run_command(command) ? "failed;" : "";
    for (size_t i = first, count = ichido_test_outputs(&outputs); i < count; i++)
        got = ichido_format("%s%s;", got, line_of(outputs[i]));
    if (!is(got, wanted)) {
        fprintf(stderr, "%s: %s: got \"%s\", want \"%s\"\n", name, command, got, wanted);
        exit(EXIT_FAILURE);
    }
}

static void check_steps(const char *name) {
    for (take('['); take('[');) {
        const char *command = next_value(), *wanted = "";
        while (!take(']'))
            wanted = ichido_format("%s%s;", wanted, next_value());
        check_step(name, command, wanted);
    }
    take(']');
    check_step(name, "advance 9999999999999", "");
}

static void declare_each(void (*declare)(const char *topic)) {
    for (take('['); !take(']');)
        declare(next_value());
}

// A case's settings must come before its steps.
static void check_case(void) {
    ichido_test_reset();
    const char *name = "";
    bool keeps_state = false;
    while (!take('}')) {
        const char *field = next_value();
        if (is(field, "name"))
            name = next_value();
        else if (is(field, "keeps_state"))
            keeps_state = is(next_value(), "true");
        else if (is(field, "inputs"))
            declare_each(ichido_test_input);
        else if (is(field, "upstream_inputs"))
            declare_each(ichido_test_upstream_input);
        else if (is(field, "out_of_order_ms"))
            ichido_test_out_of_order(atoll(next_value()));
        else if (is(field, "wall_time"))
            ichido_test_set_now(ICHIDO_WALL_TIME, atoll(next_value()));
        else if (is(field, "steps"))
            check_steps(name);
        else
            assert(!"a case has an unknown field");
    }
    const ichido_entry *left;
    if (!keeps_state && ichido_state_scan(ichido_text(""), (ichido_bytes){0}, 1, &left)) {
        fprintf(stderr, "%s: state is left under %s\n", name, string(left->key));
        exit(EXIT_FAILURE);
    }
}

static void check_scripted_cases(void) {
    static char table[1 << 20];
    FILE *file = fopen("time-cases.json", "r");
    assert(file && fread(table, 1, sizeof table - 1, file) > 0);
    fclose(file);
    unread = strstr(table, "\"scripted\"");
    assert(unread && is(next_value(), "scripted") && take('['));
    int count = 0;
    for (; take('{'); count++)
        check_case();
    assert(count > 0 && take(']'));
}

#endif
