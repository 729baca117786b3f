// What the interpreter's files share.
#ifndef ICHIDO_SDK_H
#define ICHIDO_SDK_H

#include "buffer.h"

#define EXPORT(name) __attribute__((export_name(name)))
#define IMPORT(interface, name)                                                                    \
    __attribute__((import_module("ichido:transform/" interface "@0.1.0"), import_name(name)))

// Declares a function for JavaScript to call. `argv` has at least as many items as it is listed
// with.
#define NATIVE(name)                                                                               \
    JSValue name(JSContext *ctx, __attribute__((unused)) JSValueConst self,                        \
                 __attribute__((unused)) int argc, __attribute__((unused)) JSValueConst *argv)

// load.c

extern JSContext *context;

// What sdk/wasm/exports.js exports.
typedef struct {
    JSValue transform, init, on_timer, write_outputs, describe;
} bundle_exports;
extern bundle_exports bundle;

// utf8.c

size_t ascii_prefix(const uint8_t *bytes, size_t len);

// Reads the code point at `*index`, and moves past it. A lone surrogate is returned as it is.
uint32_t next_code_point(engine_text text, uint32_t *index);
static inline bool is_surrogate_code(uint32_t code) { return code >= 0xd800 && code <= 0xdfff; }
void append_code_point(buffer *out, uint32_t code);

// The same string in one piece, for the caller to free. Only a lack of memory could prevent it.
JSValue flatten(JSContext *ctx, JSValueConst string);

// Appends a string's UTF-8. Returns false if a lone surrogate became U+FFFD.
bool append_utf8(JSContext *ctx, buffer *out, JSValueConst string);

// Appends UTF-16 code units. Bytes that are not UTF-8 become U+FFFD, as in TextDecoder.
void append_utf16(buffer *out, span utf8);
JSValue string_from_utf16(JSContext *ctx, buffer *units);
JSValue string_from_utf8(JSContext *ctx, span utf8);

NATIVE(native_encode_utf8);
NATIVE(native_decode_utf8);

// json_read.c and json_write.c

// Deeper JSON is left to JavaScript, which guards the stack.
enum { MAX_JSON_DEPTH = 64 };

NATIVE(native_parse_json);
NATIVE(native_to_json);

// batch.c

void prepare_batches(JSContext *ctx);
NATIVE(native_write_output);

// host.c

void add_host_functions(JSContext *ctx, JSValueConst native);

#endif
