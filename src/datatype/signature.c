/* What depends on the series of basic types in a datatype, and not on where they lie: counting them, and converting
 * them to external32, which is big-endian and gives each a fixed width. */
#include "datatype/basic.h"
#include "datatype/buffer.h"
#include "datatype/recipe.h"

#include <string.h>

enum measure { BYTES, ELEMENTS };

static int64_t measure_of(const struct datatype *type, enum measure measure)
{
    return measure == BYTES ? type->size : type->elements;
}

/* Takes whole elements, then whole blocks of the element that is cut, then descends into the block that is cut. */
static int64_t measure_convert(const struct datatype *type, int64_t amount, enum measure from, enum measure to)
{
    __int128 total = 0;

    if (!type->size)
        return amount ? -1 : 0;
    for (;;) {
        total += (__int128)(amount / measure_of(type, from)) * measure_of(type, to);
        amount %= measure_of(type, from);
        if (!amount)
            return total <= INT64_MAX ? (int64_t)total : -1;
        if (!type->recipe)
            return -1;

        struct datatype *const *types = type->recipe->types;
        int64_t block = 0;

        for (; amount >= signature_length(type, block) * measure_of(types[block], from); block++) {
            amount -= signature_length(type, block) * measure_of(types[block], from);
            total += (__int128)signature_length(type, block) * measure_of(types[block], to);
        }
        type = types[block];
    }
}

int64_t datatype_elements_in(const struct datatype *type, int64_t bytes)
{
    return measure_convert(type, bytes, BYTES, ELEMENTS);
}

int64_t datatype_bytes_of(const struct datatype *type, int64_t elements)
{
    return measure_convert(type, elements, ELEMENTS, BYTES);
}

/* One number: a basic element, or half of a complex one. */
struct scalar {
    size_t width, external_width;
    bool is_signed, is_long_double;
};

static struct scalar scalar_of(const struct datatype *basic)
{
    enum family family = builtin_family(basic);
    int parts = family == FAMILY_COMPLEX || family == FAMILY_LONG_COMPLEX ? 2 : 1;

    return (struct scalar){basic->size / parts, basic->external_size / parts, family == FAMILY_SIGNED,
                           family == FAMILY_LONG_REAL || family == FAMILY_LONG_COMPLEX};
}

/* Where a native number keeps the byte of that significance. */
static size_t native_place(struct scalar scalar, size_t significance)
{
    return __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? significance : scalar.width - 1 - significance;
}

/* An integer that is narrower in external32 keeps its low bytes, as the standard says. Overwrites `native`. */
static void scalar_export(struct scalar scalar, uint8_t *native, uint8_t *external)
{
    if (scalar.is_long_double) {
        long double value;

        memcpy(&value, native, sizeof value);
        memcpy(native, &(quad){value}, sizeof(quad));
    }
    for (size_t i = 0; i < scalar.external_width; i++)
        external[scalar.external_width - 1 - i] = native[native_place(scalar, i)];
}

static void scalar_import(struct scalar scalar, uint8_t *native, const uint8_t *external)
{
    uint8_t sign = scalar.is_signed && external[0] & 0x80 ? 0xff : 0;

    for (size_t i = 0; i < scalar.width; i++)
        native[native_place(scalar, i)] = i < scalar.external_width ? external[scalar.external_width - 1 - i] : sign;
    if (scalar.is_long_double) {
        quad value;

        memcpy(&value, native, sizeof value);
        memcpy(native, &(long double){value}, sizeof(long double));
    }
}

struct conversion {
    struct buffer data;
    bool exporting;
    size_t offset, end; /* in the packed form of `data` */
    uint8_t *external;
    uint8_t native[1024];
};

static void convert_basics(struct conversion *job, const struct datatype *basic, int64_t count)
{
    struct scalar scalar = scalar_of(basic);

    for (size_t end = MIN(job->offset + count * basic->size, job->end); job->offset < end;) {
        size_t bytes = MIN(end - job->offset, sizeof job->native);

        if (job->exporting)
            buffer_pack(job->data, job->offset, job->native, bytes);
        for (size_t at = 0; at < bytes; at += scalar.width, job->external += scalar.external_width)
            if (job->exporting)
                scalar_export(scalar, job->native + at, job->external);
            else
                scalar_import(scalar, job->native + at, job->external);
        if (!job->exporting)
            buffer_unpack(job->data, job->offset, job->native, bytes);
        job->offset += bytes;
    }
}

static void convert(struct conversion *job, const struct datatype *type, int64_t count)
{
    if (!count || !type->size)
        return;
    if (type->uniform && !type->uniform->recipe) {
        convert_basics(job, type->uniform, count * type->elements);
        return;
    }
    for (; count && job->offset < job->end; count--)
        for (int64_t block = 0; block < type->recipe->type_count; block++)
            convert(job, type->recipe->types[block], signature_length(type, block));
}

void buffer_pack_external(struct buffer data, void *packed)
{
    convert(&(struct conversion){data, .exporting = true, .end = SIZE_MAX, .external = packed}, data.type, data.count);
}

void buffer_unpack_external(struct buffer data, const void *packed, size_t bytes)
{
    convert(&(struct conversion){data, .end = bytes, .external = (uint8_t *)packed}, data.type, data.count);
}
