// Calls to the host's helpers, which the files of this folder wrap.
#ifndef ICHIDO_TIME_CALL_H
#define ICHIDO_TIME_CALL_H

#include "../ichido_time.h"
#include "../wire.h"

typedef enum {
    KIND_FIXED_WINDOWS,
    KIND_SESSIONS,
    // Weeks and months follow, in the order of ichido_calendar_unit.
    KIND_DAYS,
    // The other joins follow, in the order of ichido_join_kind.
    KIND_INNER_JOIN = 5,
    KIND_IN_ORDER = 11,
    KIND_DEDUP,
    KIND_EXPIRING,
} helper_kind;

enum { FLAG_PARTIAL = 1, FLAG_WALL_TIME = 2, FLAG_FOREIGN_KEY = 4 };

// Describes a helper to the host. What `first` and `second` mean depends on the kind.
typedef struct {
    helper_kind kind;
    uint8_t flags;
    const char *name, *zone, *topics;
    int64_t first, second, grace, corrections;
    // What is wrong with the author's struct, if anything. Every call then fails with it.
    const char *mistake;
} shape;

typedef enum {
    OP_OPEN_WINDOWS,
    OP_STORE_WINDOW,
    OP_TIMER,
    OP_ADD_LEFT,
    OP_ADD_RIGHT,
    OP_HOLD,
    OP_INSERT_ID,
    OP_GET_VALUE,
    OP_PUT_VALUE,
    OP_DELETE_VALUE,
} helper_op;

// A null `key` is sent as an empty one. A `record` is sent in place of `value`.
typedef struct {
    helper_op op;
    int64_t time, end;
    ichido_bytes key, extra, value;
    const ichido_record *record;
} operation;

// Returns NULL, ICHIDO_LATE or the host's message. After an error, `answer` has no items. It may be
// NULL.
const char *ichido_time_call(shape helper, operation request, reply *answer);
// Gives the host a timer, whoever's it is: that is also how a deploy learns the shape. If there is
// a result, the timer's outputs get its timestamp.
const char *ichido_time_fire(shape helper, const ichido_timer *timer, reply *answer);
// Reads a record from a field of an item. Null gives NULL.
const ichido_record *ichido_time_read_record(ichido_bytes field);

#endif
