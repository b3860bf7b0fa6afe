/* A buffer as MPI names one. Its packed form is its data in signature order, with no gaps. */
#pragma once

#include "base/copy.h"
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

/* Its data is one run of addresses, in signature order. That alone does not say who may touch them. */
static inline bool buffer_is_contiguous(struct buffer data)
{
    return data.type->contiguous;
}

/* The CPU, the kernel and a network may read and write its data in place. All memory that Godwit supports allows that,
 * and this is the one place that says so. Outside this folder, any other buffer is touched only by the calls below. */
static inline bool buffer_is_on_host(struct buffer data)
{
    (void)data;
    return true;
}

/* It may be copied by memcpy, from buffer_start. */
static inline bool buffer_is_direct(struct buffer data)
{
    return buffer_is_contiguous(data) && buffer_is_on_host(data);
}

/* Where the bytes of a contiguous buffer begin. */
static inline char *buffer_start(struct buffer data)
{
    return address_add(data.base, data.type->true_lb);
}

/* Some bytes of a contiguous buffer. */
static inline struct buffer buffer_run(struct buffer data, size_t offset, size_t bytes)
{
    return buffer_of_bytes(address_add(buffer_start(data), (int64_t)offset), bytes);
}

static inline struct buffer buffer_slice(struct buffer data, int64_t first, int64_t count)
{
    return (struct buffer){address_add(data.base, first * data.type->extent), count, data.type};
}

/* Move `bytes` of the packed form, from any byte `offset` of it. They keep no state between calls. */
void buffer_pack(struct buffer data, size_t offset, void *packed, size_t bytes);
void buffer_unpack(struct buffer data, size_t offset, const void *packed, size_t bytes);

/* The same, inline for a direct buffer. */
INLINE void buffer_read(struct buffer data, size_t offset, void *packed, size_t bytes)
{
    if (LIKELY(buffer_is_direct(data)))
        copy_short(packed, address_add(buffer_start(data), (int64_t)offset), bytes);
    else if (bytes)
        buffer_pack(data, offset, packed, bytes);
}

INLINE void buffer_write(struct buffer data, size_t offset, const void *packed, size_t bytes)
{
    if (LIKELY(buffer_is_direct(data)))
        copy_short(address_add(buffer_start(data), (int64_t)offset), packed, bytes);
    else if (bytes)
        buffer_unpack(data, offset, packed, bytes);
}

/* Copies the first `bytes` of one packed form into another; the two layouts may differ. */
void buffer_copy(struct buffer to, struct buffer from, size_t bytes);

/* Copies `count` evenly spaced runs. */
void copy_strided(char *to, int64_t to_stride, const char *from, int64_t from_stride, size_t count, size_t bytes);

/* To and from external32, where the whole buffer takes count * external_size bytes. Unpacking fills the first `bytes`
 * of the native packed form, which end with a basic element. */
void buffer_pack_external(struct buffer data, void *packed);
void buffer_unpack_external(struct buffer data, const void *packed, size_t bytes);
