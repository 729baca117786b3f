#include "call.h"

static shape shape_of(const ichido_order *order) {
    return (shape){.kind = KIND_IN_ORDER, .name = order->name, .topics = order->topics};
}

const char *ichido_order_hold(const ichido_order *order, const ichido_record *record) {
    return ichido_time_call(shape_of(order), (operation){.op = OP_HOLD, .record = record}, NULL);
}

const char *ichido_order_release(const ichido_order *order, const ichido_timer *timer,
                                 const ichido_record **released) {
    reply answer;
    const char *error = ichido_time_fire(shape_of(order), timer, &answer);
    item found;
    *released = read_item(&answer, &found) ? ichido_time_read_record(found.first) : NULL;
    return error;
}
