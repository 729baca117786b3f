// An in-memory host for native unit tests. It does not undo the writes of a failed record, and
// fires no timers: call your own functions. Set config with setenv; logs go to stderr.
#ifndef ICHIDO_TESTING_H
#define ICHIDO_TESTING_H

#include "ichido.h"

// Forgets every output, entry, table, clock and timer.
void ichido_test_reset(void);
// Finds what has been emitted since the last reset, and returns the count.
size_t ichido_test_outputs(const ichido_output **outputs);
void ichido_test_table_put(const char *topic, ichido_bytes key, ichido_bytes value);
void ichido_test_set_now(ichido_clock clock, int64_t now);
// Says whether a timer is set, and when it is due.
bool ichido_test_timer(ichido_clock clock, ichido_bytes key, int64_t *at);
// The greatest value given to ichido_hold_watermark since the last reset.
int64_t ichido_test_watermark_hold(void);

#endif
