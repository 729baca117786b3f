// Shared by the SDK's own files.
#ifndef ICHIDO_INTERNAL_H
#define ICHIDO_INTERNAL_H

#include "ichido.h"

// As realloc, but it aborts with a message rather than return NULL.
void *ichido_resize(void *memory, size_t size);
// Frees everything that came from ichido_alloc.
void ichido_free_all(void);

#endif
