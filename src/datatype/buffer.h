/* A buffer as MPI names one. Its packed form is its data in signature order, with no gaps. */
#pragma once

#include "datatype/datatype.h"

struct buffer {
    void *base; /* may be NULL, for MPI_BOTTOM: offset it with address_add */
    int64_t count;
    struct datatype *type;
};

static inline char *address_add(const void *base, int64_t offset)
{
    return (char *)((uintptr_t)base + (uintptr_t)offset);
}

static inline struct buffer buffer_of_bytes(const void *base, size_t bytes)
{
    return (struct buffer){(void *)base, (int64_t)bytes, datatype_byte};
}

#define BYTES_OF(value) buffer_of_bytes(&(value), sizeof(value))

static inline size_t buffer_bytes(struct buffer data)
{
    return (size_t)(data.count * data.type->size);
}

/* Where the bytes of a dense buffer begin. */
static inline char *buffer_start(struct buffer data)
{
    return address_add(data.base, data.type->true_lb);
}

static inline struct buffer buffer_slice(struct buffer data, int64_t first, int64_t count)
{
    return (struct buffer){address_add(data.base, first * data.type->extent), count, data.type};
}

/* Move `bytes` of the packed form, from any byte `offset` of it. They keep no state between calls. */
void buffer_pack(struct buffer data, size_t offset, void *packed, size_t bytes);
void buffer_unpack(struct buffer data, size_t offset, const void *packed, size_t bytes);

/* Copies the first `bytes` of one packed form into another; the two layouts may differ. */
void buffer_copy(struct buffer to, struct buffer from, size_t bytes);

/* Copies `count` evenly spaced runs. */
void copy_strided(char *to, int64_t to_stride, const char *from, int64_t from_stride, size_t count, size_t bytes);

/* To and from external32, where the whole buffer takes count * external_size bytes. Unpacking fills the first `bytes`
 * of the native packed form, which end with a basic element. */
void buffer_pack_external(struct buffer data, void *packed);
void buffer_unpack_external(struct buffer data, const void *packed, size_t bytes);
