/* The entry points that take their buffers by descriptor.
 *
 * The procedures that the standard names, such as MPI_Send_f08ts, take gfortran's own descriptors, as a profiler
 * written in Fortran does, and blocking calls go straight there. For those gfortran copies a(:)%x, so where the buffer
 * outlasts the call the modules pass C descriptors. They do so nowhere else, as gfortran cannot make one for a vector
 * subscript or a polymorphic variable, and spoils an allocatable `a` by making one for a%x.
 *
 * A call with contiguous buffers takes the short way, straight to C. The long way is:
 *
 *     godwit_mpi_isend_f08ts   C descriptors
 *     mpi_isend_f08ts_         gfortran's descriptors; only if a profiler has replaced it, which then calls PMPI_Isend
 *     call_with_sections       deals with gaps
 *     mpi_isend_f08_           addresses; a profiler may replace this one too
 *     MPI_Isend
 */
#pragma once

#include "fortran/convert.h"

/* CFI_cdesc_t, as gfortran lays it out. */
struct c_descriptor {
    void *base;
    size_t element_bytes;
    int version;
    int8_t rank, attribute;
    int16_t type; /* the class, and above its eight bits the kind */
    struct c_dimension {
        ptrdiff_t lower, extent, stride; /* the last extent of an assumed-size array is -1 */
    } dimensions[];
};

struct gfortran_descriptor {
    void *base;
    ptrdiff_t offset;
    size_t element_bytes;
    int version;
    int8_t rank, class; /* in a descriptor of Intel's compilers, both are 0 */
    int16_t attribute;
    ptrdiff_t span; /* the unit of the strides */
    struct {
        ptrdiff_t stride, lower, upper;
    } dimensions[];
};

/* Both begin with it. */
INLINE void *descriptor_base(const void *descriptor)
{
    return *(void *const *)descriptor;
}

/* For the short way, which is closed if the sentinels have copies. */
INLINE void *descriptor_buffer(const void *descriptor)
{
    return message_buffer(descriptor_base(descriptor));
}

INLINE bool c_descriptor_is_contiguous(const struct c_descriptor *buffer)
{
    size_t bytes = buffer->element_bytes;

    if (LIKELY(buffer->rank == 1))
        return (size_t)buffer->dimensions[0].stride == bytes;
    for (const struct c_dimension *each = buffer->dimensions; each < buffer->dimensions + buffer->rank; each++) {
        if (UNLIKELY((size_t)each->stride != bytes))
            return false;
        bytes *= each->extent;
    }
    return true;
}

INLINE bool c_descriptor_is_plain(const struct c_descriptor *buffer, int datatype)
{
    return LIKELY(!kind_is_suspect(buffer->type, datatype)) && c_descriptor_is_contiguous(buffer);
}

/* As a C descriptor has it, for numbers and logicals, whose classes gfortran numbers alike. */
INLINE int gfortran_descriptor_type(const struct gfortran_descriptor *buffer)
{
    return TYPE_CODE(buffer->class, (uint8_t)(buffer->element_bytes >> (buffer->class == CLASS_COMPLEX)));
}

INLINE bool gfortran_descriptor_is_plain(const struct gfortran_descriptor *buffer, int datatype)
{
    size_t elements = 1;

    if (UNLIKELY(kind_is_suspect(gfortran_descriptor_type(buffer), datatype) || !buffer->class))
        return false;
    if (LIKELY(buffer->rank == 1))
        return buffer->dimensions[0].stride == 1 && (size_t)buffer->span == buffer->element_bytes;
    for (int i = 0; i < buffer->rank; i++) {
        if (UNLIKELY((size_t)buffer->dimensions[i].stride != elements))
            return false;
        elements *= (size_t)buffer->dimensions[i].upper - buffer->dimensions[i].lower + 1;
    }
    return !buffer->rank || (size_t)buffer->span == buffer->element_bytes;
}

/* An argument, by its place from 1. Place 0 stands for one that the call lacks. */
struct place {
    uint8_t index;
    bool wide; /* a number of 64 bits */
};

/* How a call uses one buffer. */
struct role {
    struct place buffer, count, type, counts, displacements, types;
    struct place partner; /* the root, or a rank that may be MPI_PROC_NULL */
    enum __attribute__((packed)) {
        PASS_ADDRESS, /* it only looks at the address */
        PASS_RUN,     /* it needs memory with no gaps */
        PASS_LAID,
        PASS_STAGED
    } passing;
    enum __attribute__((packed)) {
        BLOCKS_ONE,
        BLOCKS_PARTITIONS,
        BLOCKS_PEERS,
        BLOCKS_SOURCES,
        BLOCKS_DESTINATIONS,
        BLOCKS_OPERAND, /* the input of a reduce-scatter */
        BLOCKS_SHARE    /* its result */
    } blocks;
    enum __attribute__((packed)) {
        USED_ALWAYS,
        USED_WITH_PEER,
        USED_AT_ROOT,
        USED_AT_LEAVES, /* and at the root of an intracommunicator */
        USED_IN_BCAST,
        USED_AFTER_FIRST
    } used;
    bool is_written;
};

enum { MOST_BUFFERS = 3, MOST_ARGUMENTS = 14 };

struct call_shape {
    char name[sizeof "MPI_Neighbor_allgatherv_init_c"];
    uint8_t arity;
    bool large;
    struct place comm, win, file, op, partitions, request, ierror;
    struct role roles[MOST_BUFFERS];
};

struct call_route {
    const struct call_shape *shape;
    procedure *specific; /* takes gfortran's descriptors */
    procedure *entry;    /* takes addresses */
    bool is_foreign;     /* another MPI's module calls `specific` too, and would let any kind of buffer pass */
};

/* It ends with an empty one. */
extern __attribute__((visibility("hidden"))) const struct call_route call_routes[];

/* The long way. Each takes the call's arguments. */
void call_from_c_descriptors(const struct call_route *route, ...);
void call_from_gfortran_descriptors(const struct call_route *route, ...);
