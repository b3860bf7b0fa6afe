/* Packing by the user. The native form is exactly what a message carries, with no header. */
#include "api/args.h"

#include "api/local_work.h"

static int arg_datarep(const char *datarep)
{
    TRY(arg_pointer(datarep, "datarep"));
    if (strcmp(datarep, "external32") != 0)
        return FAIL(ERR_UNSUPPORTED_DATAREP, "the data representation \"%s\" is unknown. Use \"external32\".", datarep);
    return OK;
}

/* Finds the next `bytes` of a packed buffer and moves the position past them. */
static int packed_claim(const void *packed, MPI_Count size, MPI_Count *position, int64_t bytes, char **place)
{
    if (size < 0 || *position < 0 || *position > size)
        return FAIL(ERR_ARG, "position %lld is not inside the packed buffer of %lld bytes. Start it at 0.",
                    (long long)*position, (long long)size);
    if (bytes > size - *position)
        return FAIL(ERR_TRUNCATE,
                    "the data takes %lld bytes, but only %lld of the packed buffer are left. Check its size and the "
                    "count.",
                    (long long)bytes, (long long)(size - *position));
    if (bytes && !packed)
        return FAIL(ERR_BUFFER, "the packed buffer is NULL. Pass its address.");
    *place = address_add(packed, *position);
    *position += bytes;
    return OK;
}

int api_pack(const void *inbuf, MPI_Count incount, MPI_Datatype type, void *outbuf, MPI_Count outsize,
             MPI_Count *position, struct comm *comm)
{
    struct buffer data;
    char *place;

    (void)comm;
    TRY(arg_buffer(inbuf, incount, type, &data));
    TRY(packed_claim(outbuf, outsize, position, buffer_bytes(data), &place));
    local_work_begin(data);
    buffer_copy(buffer_of_bytes(place, buffer_bytes(data)), data, buffer_bytes(data));
    local_work_end(data);
    return OK;
}

int api_unpack(const void *inbuf, MPI_Count insize, MPI_Count *position, void *outbuf, MPI_Count outcount,
               MPI_Datatype type, struct comm *comm)
{
    struct buffer data;
    char *place;

    (void)comm;
    TRY(arg_buffer(outbuf, outcount, type, &data));
    TRY(packed_claim(inbuf, insize, position, buffer_bytes(data), &place));
    local_work_begin(data);
    buffer_copy(data, buffer_of_bytes(place, buffer_bytes(data)), buffer_bytes(data));
    local_work_end(data);
    return OK;
}

int api_pack_external(const char *datarep, const void *inbuf, MPI_Count incount, MPI_Datatype type, void *outbuf,
                      MPI_Count outsize, MPI_Count *position)
{
    struct buffer data;
    char *place;

    TRY(arg_datarep(datarep));
    TRY(arg_buffer(inbuf, incount, type, &data));
    TRY(packed_claim(outbuf, outsize, position, incount * data.type->external_size, &place));
    local_work_begin(data);
    buffer_pack_external(data, place);
    local_work_end(data);
    return OK;
}

int api_unpack_external(const char *datarep, const void *inbuf, MPI_Count insize, MPI_Count *position, void *outbuf,
                        MPI_Count outcount, MPI_Datatype type)
{
    struct buffer data;
    char *place;

    TRY(arg_datarep(datarep));
    TRY(arg_buffer(outbuf, outcount, type, &data));
    TRY(packed_claim(inbuf, insize, position, outcount * data.type->external_size, &place));
    local_work_begin(data);
    buffer_unpack_external(data, place, buffer_bytes(data));
    local_work_end(data);
    return OK;
}

static int packed_size(MPI_Count count, const struct datatype *type, bool external, MPI_Count *size)
{
    TRY(arg_count(count));
    if (__builtin_mul_overflow(count, external ? type->external_size : type->size, size))
        *size = MPI_UNDEFINED;
    return OK;
}

int api_pack_size(MPI_Count incount, struct datatype *type, struct comm *comm, MPI_Count *size)
{
    (void)comm;
    return packed_size(incount, type, false, size);
}

int api_pack_external_size(const char *datarep, MPI_Count incount, struct datatype *type, MPI_Count *size)
{
    TRY(arg_datarep(datarep));
    return packed_size(incount, type, true, size);
}
