// Reads bytes as text.
#ifndef TEXT_H
#define TEXT_H

#include <ichido.h>
#include <stdlib.h>

static inline const char *string(ichido_bytes bytes) {
    return ichido_format("%.*s", (int)bytes.len, bytes.data ? (const char *)bytes.data : "");
}

static inline int64_t number(ichido_bytes bytes) { return strtoll(string(bytes), NULL, 10); }

#endif
