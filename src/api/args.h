/* Argument checks. Each is a few inline comparisons; working out what was wrong is left to args.c. */
#pragma once

#include "api/api.h"
#include "base/info.h"
#include "comm/comm.h"
#include "comm/group.h"
#include "datatype/op.h"

/* These only explain. The checks below give the class, so that the compiler sees which paths succeed. */
COLD void arg_explain_handle(const char *kind, const char *null_name, bool is_null);
COLD void arg_explain_datatype(MPI_Datatype handle);
COLD void arg_explain_buffer(const void *buf, MPI_Count count, const struct datatype *type);

/* The object with that id, if the user holds a handle to it; else NULL. */
INLINE void *arg_object(const struct table *table, uintptr_t id)
{
    struct object *object = table_find(table, id);

    return LIKELY(object && LOAD(object->handles) > 0) ? object : NULL;
}

/* `refusal` is the class; `null` is the kind's null handle. */
#define ARG_FOUND(object, refusal, kind, handle, null) \
    (LIKELY(object) ? OK : (arg_explain_handle(kind, #null, (handle) == (null)), refusal))

INLINE int arg_pointer(const void *pointer, const char *name)
{
    return LIKELY(pointer) ? OK : FAIL(ERR_ARG, "the argument %s is NULL. Pass a valid address.", name);
}

/* An array, which may be NULL when it is empty. */
INLINE int arg_array(const void *array, MPI_Count length, const char *name)
{
    return length > 0 ? arg_pointer(array, name) : OK;
}

/* An array and its length. */
static inline int arg_list(const void *array, int length, const char *name)
{
    if (length < 0)
        return FAIL(ERR_ARG, "the length %d of %s is negative. Pass 0 or more.", length, name);
    return arg_array(array, length, name);
}

static inline int arg_status(const MPI_Status *status)
{
    return abi_status_ignored(status) ? FAIL(ERR_ARG, "the status is NULL or MPI_STATUS_IGNORE. Pass a real one.") : OK;
}

INLINE int arg_count(MPI_Count count)
{
    return LIKELY(count >= 0) ? OK : FAIL(ERR_COUNT, "the count %lld is negative. Pass 0 or more.", (long long)count);
}

/* It need not be committed. */
INLINE int arg_datatype(MPI_Datatype handle, struct datatype **type)
{
    *type = arg_object(&datatype_table, abi_datatype_id(handle));
    return LIKELY(*type) ? OK : (arg_explain_datatype(handle), ERR_TYPE);
}

INLINE int arg_committed(MPI_Datatype handle, struct datatype **type)
{
    if (LIKELY(abi_datatype_is_predefined(handle))) {
        *type = &datatype_builtins[abi_datatype_id(handle)];
        return OK;
    }
    TRY(arg_datatype(handle, type));
    return LIKELY((*type)->committed) ? OK : FAIL(ERR_TYPE, "the datatype is not committed. Call MPI_Type_commit.");
}

/* NULL is MPI_BOTTOM, which is a mistake if the type would then put data at address 0. */
INLINE int arg_buffer(const void *buf, MPI_Count count, MPI_Datatype handle, struct buffer *data)
{
    struct datatype *type;
    int64_t bytes;

    TRY(arg_count(count));
    /* Programs written for MPICH may name no type for no data. */
    if (UNLIKELY(!abi_datatype_is_predefined(handle)) && handle == MPI_DATATYPE_NULL && !count)
        handle = MPI_BYTE;
    TRY(arg_committed(handle, &type));
    if (UNLIKELY(__builtin_mul_overflow(count, type->size, &bytes)))
        return arg_explain_buffer(NULL, count, type), ERR_COUNT;
    if (UNLIKELY(buf == MPI_IN_PLACE) || (UNLIKELY(!buf) && bytes && !type->true_lb))
        return arg_explain_buffer(buf, count, type), ERR_BUFFER;
    *data = (struct buffer){(void *)buf, count, type};
    return OK;
}

INLINE int arg_op(MPI_Op handle, struct op **op)
{
    *op = arg_object(&op_table, abi_op_id(handle));
    return ARG_FOUND(*op, ERR_OP, "operator", handle, MPI_OP_NULL);
}

INLINE int arg_comm(MPI_Comm handle, struct comm **comm)
{
    if (LIKELY(handle == MPI_COMM_WORLD && LOAD(comm_world->team.object.handles))) {
        *comm = comm_world;
        return OK;
    }
    *comm = arg_object(&comm_table, abi_comm_id(handle));
    return ARG_FOUND(*comm, ERR_COMM, "communicator", handle, MPI_COMM_NULL);
}

INLINE int arg_intra(const struct comm *comm)
{
    if (UNLIKELY(comm->team.inter))
        return FAIL(ERR_COMM, "this call is not defined on an intercommunicator. Use MPI_Intercomm_merge first.");
    return OK;
}

INLINE int arg_inter(const struct comm *comm)
{
    if (UNLIKELY(!comm->team.inter))
        return FAIL(ERR_COMM, "%s is not an intercommunicator. Check with MPI_Comm_test_inter.", comm_label(comm));
    return OK;
}

/* Every constructor starts here, so that one that fails leaves MPI_COMM_NULL. */
static inline int arg_newcomm(MPI_Comm *newcomm)
{
    TRY(arg_pointer(newcomm, "newcomm"));
    *newcomm = MPI_COMM_NULL;
    return OK;
}

static inline void newcomm_give(const struct comm *made, MPI_Comm *newcomm)
{
    *newcomm = made ? abi_comm_handle(made->team.object.id) : MPI_COMM_NULL;
}

/* Keeps those of the hints that a communicator knows. */
void hints_apply(struct comm *comm, const struct info *hints);

INLINE int arg_group(MPI_Group handle, struct group **group)
{
    *group = arg_object(&group_table, abi_group_id(handle));
    return ARG_FOUND(*group, ERR_GROUP, "group", handle, MPI_GROUP_NULL);
}

/* Turns the caller's reference into a handle. Those of MPI_GROUP_EMPTY are not counted. */
MPI_Group group_handle(struct group *group);

/* Gives the caller a handle to a new copy of `from`, or to an empty object if that is NULL. */
struct info *info_give(const struct info *from, MPI_Info *handle);

/* MPI_INFO_NULL gives NULL. */
INLINE int arg_info(MPI_Info handle, struct info **info)
{
    *info = arg_object(&info_table, abi_info_id(handle));
    return handle == MPI_INFO_NULL ? OK : ARG_FOUND(*info, ERR_INFO, "info object", handle, MPI_INFO_NULL);
}
