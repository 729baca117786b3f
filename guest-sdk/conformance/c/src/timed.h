// The actions that use the helpers for time.
#ifndef TIMED_H
#define TIMED_H

#include <ichido.h>

const char *timed_act(const char *action, const ichido_record *record);
const char *timed_fire(const ichido_timer *timer);

#endif
