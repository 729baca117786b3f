// `toJson` for plain data. It runs no JavaScript, so it can give up at any point, and sdk/json.js
// then writes the same value: one with a getter or a `toJSON`, say, or one that is an error.
#include "sdk.h"

#include <dtoa.h>
#include <math.h>
#include <wasm_simd128.h>

// The longest number is one such as -0.0000012345678901234567.
enum { MAX_NUMBER_BYTES = 32 };

typedef struct {
    JSContext *ctx;
    buffer *out;
    // ExactNumber.prototype, or null to give up on every ExactNumber.
    JSValueConst exact_prototype;
    // The arrays and objects that are being written, outermost first.
    const void *open[MAX_JSON_DEPTH];
    int depth;
} writer;

// Each of these returns false to give up.
static bool write_value(writer *to, JSValueConst value);

static bool is_plain(uint32_t code) {
    return code >= ' ' && code < 0x80 && code != '"' && code != '\\';
}

// Copies the characters at the start of Latin-1 text that stand for themselves, and counts them.
static uint32_t copy_plain_prefix(buffer *out, const uint8_t *units, uint32_t length) {
    uint8_t *copy = reserve(out, length);
    uint32_t at = 0;
    for (; length - at >= 16; at += 16) {
        v128_t bytes = wasm_v128_load(units + at);
        v128_t special = wasm_v128_or(wasm_i8x16_eq(bytes, wasm_i8x16_splat('"')),
                                      wasm_i8x16_eq(bytes, wasm_i8x16_splat('\\')));
        // Compared with their signs, the bytes beyond ASCII are less than a space too.
        if (wasm_v128_any_true(wasm_v128_or(special, wasm_i8x16_lt(bytes, wasm_i8x16_splat(' ')))))
            break;
        wasm_v128_store(copy + at, bytes);
    }
    for (; at < length && is_plain(units[at]); at++)
        copy[at] = units[at];
    out->len += at;
    return at;
}

static void write_escape(buffer *out, uint32_t code) {
    static const char meanings[] = "\"\\\b\f\n\r\t", letters[] = "\"\\bfnrt";
    const char *found = code < 0x80 ? memchr(meanings, code, sizeof meanings - 1) : NULL;
    append_byte(out, '\\');
    append_byte(out, found ? letters[found - meanings] : 'u');
    if (found)
        return;
    for (int shift = 12; shift >= 0; shift -= 4)
        append_byte(out, "0123456789abcdef"[code >> shift & 0xf]);
}

static bool write_text(buffer *out, engine_text text) {
    append_byte(out, '"');
    for (uint32_t index = 0;;) {
        if (!text.is_wide)
            index +=
                copy_plain_prefix(out, (const uint8_t *)text.units + index, text.length - index);
        if (index == text.length)
            break;
        uint32_t code = next_code_point(text, &index);
        // It may start the mark that sdk/json.js must refuse.
        if (code == 0)
            return false;
        if (code < 0x80 ? is_plain(code) : !is_surrogate_code(code))
            append_code_point(out, code);
        else
            write_escape(out, code);
    }
    append_byte(out, '"');
    return true;
}

static bool write_rope(writer *to, JSValueConst rope) {
    JSValue flat = flatten(to->ctx, rope);
    bool is_written = write_text(to->out, engine_text_of(flat));
    JS_FreeValue(to->ctx, flat);
    return is_written;
}

static bool write_double(buffer *out, double number) {
    if (!isfinite(number))
        return false;
    char *digits = (char *)reserve(out, MAX_NUMBER_BYTES);
    JSDTOATempMem scratch;
    out->len += js_dtoa(digits, number, 10, 0, JS_DTOA_FORMAT_FREE, &scratch);
    return true;
}

static bool write_bigint(writer *to, JSValueConst number) {
    if (engine_may_have_to_json(to->ctx, number))
        return false;
    JSValue digits = JS_ToString(to->ctx, number);
    if (JS_IsException(digits)) {
        JS_FreeValue(to->ctx, JS_GetException(to->ctx));
        return false;
    }
    append_utf8(to->ctx, to->out, digits);
    JS_FreeValue(to->ctx, digits);
    return true;
}

static bool write_exact_number(writer *to, JSValueConst object) {
    static JSAtom text_name;
    // An ordinary object with that prototype is not frozen, so it may have a `toJSON` of its own.
    if (!JS_IsObject(to->exact_prototype) || engine_member_count(object) >= 0)
        return false;
    if (text_name == JS_ATOM_NULL)
        text_name = JS_NewAtom(to->ctx, "text");
    JSValueConst text = engine_field_of(object, to->exact_prototype, text_name);
    return JS_IsString(text) && append_utf8(to->ctx, to->out, text);
}

static bool write_items(writer *to, const JSValue *items, int count) {
    append_byte(to->out, '[');
    for (int i = 0; i < count; i++) {
        if (i > 0)
            append_byte(to->out, ',');
        if (!write_value(to, JS_IsUndefined(items[i]) ? JS_NULL : items[i]))
            return false;
    }
    append_byte(to->out, ']');
    return true;
}

// Names that are array indexes come first, in their own order. The greatest are not small integers.
static bool may_be_large_index(engine_text name) {
    uint32_t index = 0;
    if (name.length != sizeof "4294967294" - 1)
        return false;
    uint32_t first = next_code_point(name, &index);
    return first >= '1' && first <= '4';
}

static bool write_members(writer *to, JSValueConst object, int count) {
    append_byte(to->out, '{');
    bool is_first = true;
    for (int i = 0; i < count; i++) {
        engine_member member = engine_member_at(to->ctx, object, i);
        if (member.kind == MEMBER_UNUSUAL)
            return false;
        if (member.kind == MEMBER_ABSENT)
            continue;
        size_t start = to->out->len;
        if (!is_first)
            append_byte(to->out, ',');
        engine_text name = engine_name_of(to->ctx, member.name);
        if (may_be_large_index(name) || !write_text(to->out, name))
            return false;
        // Its name is written first all the same, since that might have to be refused.
        if (JS_IsUndefined(member.value)) {
            to->out->len = start;
            continue;
        }
        append_byte(to->out, ':');
        if (!write_value(to, member.value))
            return false;
        is_first = false;
    }
    append_byte(to->out, '}');
    return true;
}

static bool write_object(writer *to, JSValueConst object) {
    if (engine_may_have_to_json(to->ctx, object))
        return write_exact_number(to, object);
    if (to->depth == MAX_JSON_DEPTH)
        return false;
    for (int i = 0; i < to->depth; i++) {
        if (to->open[i] == JS_VALUE_GET_PTR(object))
            return false;
    }
    to->open[to->depth++] = JS_VALUE_GET_PTR(object);
    bool is_written;
    int count = engine_member_count(object);
    if (count >= 0) {
        is_written = write_members(to, object, count);
    } else {
        const JSValue *items;
        count = engine_items_of(to->ctx, object, &items);
        is_written = count >= 0 && write_items(to, items, count);
    }
    to->depth--;
    return is_written;
}

static bool write_value(writer *to, JSValueConst value) {
    buffer *out = to->out;
    switch (JS_VALUE_GET_NORM_TAG(value)) {
    case JS_TAG_STRING:
        return write_text(out, engine_text_of(value));
    case JS_TAG_STRING_ROPE:
        return write_rope(to, value);
    case JS_TAG_INT: {
        char *digits = (char *)reserve(out, MAX_NUMBER_BYTES);
        out->len += i32toa(digits, JS_VALUE_GET_INT(value));
        return true;
    }
    case JS_TAG_FLOAT64:
        return write_double(out, JS_VALUE_GET_FLOAT64(value));
    case JS_TAG_SHORT_BIG_INT:
    case JS_TAG_BIG_INT:
        return write_bigint(to, value);
    case JS_TAG_BOOL:
        if (JS_VALUE_GET_BOOL(value))
            append(out, "true", 4);
        else
            append(out, "false", 5);
        return true;
    case JS_TAG_NULL:
        append(out, "null", 4);
        return true;
    case JS_TAG_OBJECT:
        return write_object(to, value);
    default:
        return false;
    }
}

// toJson(value, exactPrototype) returns undefined if it gives up.
NATIVE(native_to_json) {
    static buffer json;
    // `open` is left unset, to save clearing it.
    writer to;
    to.ctx = ctx;
    to.out = &json;
    to.exact_prototype = argv[1];
    to.depth = 0;
    bool is_written = write_value(&to, argv[0]);
    JSValue text = is_written ? string_from_utf8(ctx, (span){json.data, json.len}) : JS_UNDEFINED;
    recycle(&json);
    return text;
}
