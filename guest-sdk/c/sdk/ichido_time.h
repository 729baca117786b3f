// Windows, joins and the other helpers for event time. They need a deployment with `state`.
//
// Describe a helper with a constant struct, and leave zero what you do not need. Its name, which
// must have no slash, starts its state and timer keys. Each helper has a function for records, and
// one to call for every timer, whatever the timer's key. Every function returns NULL or an error,
// which you can return in turn. This counts each key's records by the minute:
//
//     static const char *count(ichido_bytes *value, const ichido_record *record) {
//         (void)record;
//         int64_t *total = ichido_alloc(sizeof *total);
//         *total = 0;
//         if (value->data)
//             memcpy(total, value->data, sizeof *total);
//         ++*total;
//         *value = (ichido_bytes){(const uint8_t *)total, sizeof *total};
//         return NULL;
//     }
//
//     static const ichido_windows COUNTS = {.name = "counts", .size_ms = 60000, .add = count};
//
//     const char *ichido_transform(const ichido_record *record) {
//         return ichido_window_update(&COUNTS, record->key, record);
//     }
//
//     const char *ichido_on_timer(const ichido_timer *timer) {
//         const ichido_window *closed;
//         const char *error = ichido_window_close(&COUNTS, timer, &closed);
//         if (closed)
//             ichido_emit((ichido_output){.key = closed->key, .value = closed->value});
//         return error;
//     }
//
// Values are bytes that mean what you like. They come back unaligned, so read numbers with memcpy.
// Only records with equal keys meet, so to group or join by a field, deploy with `key_by` on it.
#ifndef ICHIDO_TIME_H
#define ICHIDO_TIME_H

#include "ichido.h"

// The error for a record that event time has passed. Nothing was changed. Test for it with
// `error == ICHIDO_LATE`.
extern const char ICHIDO_LATE[];

// Windows

// A week starts on Monday.
typedef enum { ICHIDO_DAY = 1, ICHIDO_WEEK, ICHIDO_MONTH } ichido_calendar_unit;

// A value for each key and window. Give exactly one of `size_ms`, `gap_ms` and `calendar`.
typedef struct {
    const char *name;
    // Windows of one size. One starts at every hop from the Unix epoch; with no hop, they tumble.
    int64_t size_ms, hop_ms;
    // Sessions, which records less than this apart share. One ends a gap after its last record.
    int64_t gap_ms;
    // Windows that start at midnight in a zone such as "America/New_York".
    ichido_calendar_unit calendar;
    const char *zone;

    // Adds a record to a value, which is null in a new window. Point `value` at the result, in
    // memory that outlives this function, such as that of ichido_alloc or ichido_format.
    const char *(*add)(ichido_bytes *value, const ichido_record *record);
    // Likewise adds a later session's value, when a record falls between two. Only for sessions.
    const char *(*merge)(ichido_bytes *value, ichido_bytes later);

    // How long a window stays open after its end, for records that come out of order.
    int64_t grace_ms;
    // How long it is kept after that. A record that comes meanwhile closes it again. Not for
    // sessions.
    int64_t corrections_ms;
    // Allows a key that belongs to another task. Each task then has a part of that key's records,
    // and a later transform must add the parts up. Otherwise such a key is an error.
    bool partial;
    // The outputs to which its timers' results go, joined by commas. The readers of the others then
    // do not wait for those. NULL stands for all.
    const char *topics;
} ichido_windows;

// A window that has closed.
typedef struct {
    ichido_bytes key;
    // `end` is the first millisecond after it.
    int64_t start, end;
    ichido_bytes value;
    // Null, except in a correction. There it is the value with which the window last closed.
    ichido_bytes replaces;
} ichido_window;

// Adds a record to the key's value in every window that holds its timestamp. It is late if one of
// them has closed for good or, for sessions, if it is more than the grace behind event time.
const char *ichido_window_update(const ichido_windows *windows, ichido_bytes key,
                                 const ichido_record *record);
// The same, but a calendar goes by the record's own zone. NULL or "" stands for the calendar's.
const char *ichido_window_update_in(const ichido_windows *windows, const char *zone,
                                    ichido_bytes key, const ichido_record *record);
// Finds the window that a timer closes, or NULL. What the timer emits from then on gets the
// window's last millisecond as its timestamp.
const char *ichido_window_close(const ichido_windows *windows, const ichido_timer *timer,
                                const ichido_window **closed);

// Joins

typedef enum {
    // Each left and right record within the bounds, as soon as both have come. The outputs get the
    // later timestamp.
    ICHIDO_INNER_JOIN,
    // Those, and each left record that found no partner, once its time is up.
    ICHIDO_LEFT_JOIN,
    // Those, and each such right record.
    ICHIDO_OUTER_JOIN,
    // Each left record, once event time has passed it, with the latest right one that is not after
    // it. There is none if that is a tombstone, or more than `before_ms` older.
    ICHIDO_AS_OF_JOIN,
    // Two tables, of the latest record by key. When a row changes, each left row that it affects is
    // combined again. When a result is gone, the join itself emits a tombstone with the left row's
    // key, to the first output.
    ICHIDO_INNER_TABLES,
    // The same, and each left row that has no partner.
    ICHIDO_LEFT_TABLES,
} ichido_join_kind;

typedef struct {
    const char *name;
    ichido_join_kind kind;
    // How long before a left record its partner may be, and how long after. Not for tables.
    int64_t before_ms, after_ms;
    // Emits the outputs for a pair. A missing side is NULL; only an outer join can lack the left.
    const char *(*combine)(const ichido_record *left, const ichido_record *right);
    // Optional, for tables, and needs `tasks = 1`. Sets `key` to that of the right row to which a
    // left record refers, or leaves it null if there is none. It is never given a tombstone.
    const char *(*foreign_key)(const ichido_record *left, ichido_bytes *key);
    // As for windows.
    bool partial;
    const char *topics;
} ichido_join;

typedef enum { ICHIDO_LEFT_SIDE, ICHIDO_RIGHT_SIDE } ichido_side;

// Takes in a record, and combines the pairs that it makes. A record of a stream is late if it is
// behind event time.
const char *ichido_join_add(const ichido_join *join, ichido_side side, ichido_bytes key,
                            const ichido_record *record);
// Combines what a timer has made due, and removes what is no longer needed.
const char *ichido_join_fire(const ichido_join *join, const ichido_timer *timer);

// Order

// Holds each record until event time has passed it, for code whose result depends on their order.
typedef struct {
    const char *name;
    // As for windows.
    const char *topics;
} ichido_order;

// A record is late if it is behind event time.
const char *ichido_order_hold(const ichido_order *order, const ichido_record *record);
// Finds the record whose turn a timer is, or NULL. What the timer emits from then on gets that
// record's timestamp.
const char *ichido_order_release(const ichido_order *order, const ichido_timer *timer,
                                 const ichido_record **released);

// Duplicates

// A set of ids, each of which is forgotten `keep_ms` after it was first seen.
typedef struct {
    const char *name;
    int64_t keep_ms;
    ichido_clock clock;
} ichido_dedup;

// Remembers a record's id, and says whether it is new.
const char *ichido_dedup_insert(const ichido_dedup *dedup, ichido_bytes id,
                                const ichido_record *record, bool *is_new);
const char *ichido_dedup_expire(const ichido_dedup *dedup, const ichido_timer *timer);

// Expiring values

// A value for each key, until `keep_ms` of event time after its last write.
typedef struct {
    const char *name;
    int64_t keep_ms;
} ichido_expiring;

// Finds the key's value; null if it has none, or it has expired by the record's timestamp.
const char *ichido_expiring_get(const ichido_expiring *values, ichido_bytes key,
                                const ichido_record *record, ichido_bytes *value);
// Keeps a value from the record's timestamp. The record is late if that has expired already.
const char *ichido_expiring_put(const ichido_expiring *values, ichido_bytes key,
                                const ichido_record *record, ichido_bytes value);
const char *ichido_expiring_delete(const ichido_expiring *values, ichido_bytes key);
const char *ichido_expiring_expire(const ichido_expiring *values, const ichido_timer *timer);

#endif
