#include <ctype.h>
#include <ichido.h>

// Called for each record. Emit any number of outputs, then return NULL or an error message.
const char *ichido_transform(const ichido_record *record) {
    ichido_bytes value = record->value;
    if (value.data) { // a tombstone stays one
        uint8_t *upper = ichido_alloc(value.len);
        for (size_t i = 0; i < value.len; i++)
            upper[i] = (uint8_t)toupper(value.data[i]);
        value.data = upper;
    }
    ichido_emit(ichido_with_value(record, value));
    return NULL;
}
