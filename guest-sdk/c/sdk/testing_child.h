// The `ichido unit-test-host` process, which keeps a unit test's state, timers and clocks. Only
// testing.c includes this, so that it is the one file that a test's build has to add.
#ifndef ICHIDO_TESTING_CHILD_H
#define ICHIDO_TESTING_CHILD_H

#include "wire.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

extern char **environ;

// docs/batch-abi.md in Ichido's repository says what each takes and gives.
typedef enum {
    CALL_HELPER,
    GET_ENTRY,
    PUT_ENTRY,
    SCAN_ENTRIES,
    READ_CLOCK,
    SET_TIMER,
    HOLD_WATERMARK,
    BEGIN_RECORD,
    END_CALL,
    BEGIN_TIMER,
    DECLARE_INPUT,
    ALLOW_DISORDER,
    MOVE_CLOCK,
    SILENCE_INPUT,
    MOVE_WATERMARK,
    LIST_ENTRIES,
    LIST_TIMERS,
    READ_HOLD,
    START_WALL_TIME,
    FORGET_HOST,
} child_command;

typedef struct {
    child_command command;
    int64_t n, m;
    ichido_bytes a, b;
} request;

static struct {
    // Both are NULL until the child is started.
    FILE *requests, *replies;
    // The messages that wait for one whose reply is needed.
    buffer queued;
    int32_t host_number;
} child;

static _Noreturn void fail_test(const char *message) {
    fprintf(stderr, "%s\n", message);
    exit(EXIT_FAILURE);
}

// The child ends when this process does, as that closes its input.
static void start_child(void) {
    int requests[2], replies[2];
    if (pipe(requests) || pipe(replies))
        fail_test(ichido_format("cannot make a pipe: %s", strerror(errno)));
    for (int end = 0; end < 2; end++) {
        fcntl(requests[end], F_SETFD, FD_CLOEXEC);
        fcntl(replies[end], F_SETFD, FD_CLOEXEC);
    }
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, requests[0], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, replies[1], STDOUT_FILENO);
    char *program = getenv("ICHIDO_BIN");
    char *arguments[] = {program && *program ? program : "ichido", "unit-test-host", NULL};
    pid_t id;
    int error = posix_spawnp(&id, arguments[0], &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error)
        fail_test(ichido_format("a test that uses state or timers needs the ichido program: put it "
                                "on the PATH, or set ICHIDO_BIN to its path (%s: %s)",
                                arguments[0], strerror(error)));
    close(requests[0]);
    close(replies[1]);
    child.requests = fdopen(requests[1], "w");
    child.replies = fdopen(replies[0], "r");
    // Otherwise a write to a child that has stopped would end the test with no message.
    signal(SIGPIPE, SIG_IGN);
}

static void must_reach_child(bool succeeded) {
    if (!succeeded)
        fail_test("`ichido unit-test-host` has stopped; is ichido older than this SDK?");
}

// Sends one message, and returns the reply in memory from ichido_alloc.
static ichido_bytes round_trip(ichido_bytes message) {
    uint32_t length = (uint32_t)message.len;
    must_reach_child(fwrite(&length, sizeof length, 1, child.requests) == 1);
    must_reach_child(fwrite(message.data, length, 1, child.requests) == 1);
    must_reach_child(fflush(child.requests) == 0);
    must_reach_child(fread(&length, sizeof length, 1, child.replies) == 1);
    uint8_t *answer = ichido_alloc(length);
    must_reach_child(fread(answer, length, 1, child.replies) == 1);
    return (ichido_bytes){answer, length};
}

// Ends the test where the real host would trap.
static reply unless_refused(ichido_bytes bytes) {
    reply answer = read_reply(bytes);
    if (answer.status == STATUS_REFUSED)
        fail_test(message_of(answer));
    return answer;
}

// Queues a request, so that a test which never needs a reply needs no child.
static void tell(request sent) {
    static buffer message;
    message.len = 0;
    write_i32(&message, child.host_number);
    write_u8(&message, sent.command);
    write_i64(&message, sent.n);
    write_i64(&message, sent.m);
    write_bytes(&message, sent.a);
    write_bytes(&message, sent.b);
    write_bytes(&child.queued, (ichido_bytes){message.data, message.len});
}

// Sends what is queued and then this request, and returns the reply to that.
static ichido_bytes exchange(request sent) {
    if (!child.requests)
        start_child();
    tell(sent);
    const uint8_t *next = child.queued.data, *end = next + child.queued.len;
    child.queued.len = 0;
    for (;;) {
        ichido_bytes answer = round_trip(read_bytes(&next));
        if (next == end)
            return answer;
        unless_refused(answer);
    }
}

static reply ask(request sent) { return unless_refused(exchange(sent)); }

// Later requests go to an empty test host.
static void replace_test_host(void) {
    child.queued.len = 0;
    if (child.requests)
        ask((request){.command = FORGET_HOST});
    child.host_number++;
}

#endif
