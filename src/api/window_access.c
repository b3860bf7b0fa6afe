/* Puts, gets and accumulates. The blocking calls first try a short way, for one predefined type on mapped memory. It
 * refuses nothing: whatever it does not recognise goes the long way, which checks every argument. */
#include "api/request.h"
#include "api/window.h"
#include "datatype/basic.h"
#include "rma/access.h"
#include "rma/origin.h"

/* A buffer as a call names it. The target's has a displacement for its address. */
struct named {
    const void *address;
    MPI_Count count;
    MPI_Datatype type;
};

struct call {
    enum am_kind kind;
    struct named origin, result, target;
    int rank;
    MPI_Op op;
    MPI_Win window;
};

#define NO_BUFFER ((struct named){NULL, 0, MPI_BYTE})

static int arg_fits(struct buffer data, const char *source, struct buffer room, const char *place)
{
    if (buffer_bytes(data) <= buffer_bytes(room))
        return OK;
    return FAIL(ERR_TRUNCATE, "the %s's %zu bytes do not fit the %s's %zu. Give counts and datatypes that agree.",
                source, buffer_bytes(data), place, buffer_bytes(room));
}

static int arg_update(MPI_Op handle, struct access *access)
{
    struct datatype *type = access->target.type;
    struct op *op;

    TRY(arg_op(handle, &op));
    access->op = (int)op->object.id;
    if (op->call)
        return FAIL(ERR_OP, "an accumulate cannot run a user's operator. Use a predefined one.");
    if (access->op == OP_NO_OP && access->kind != AM_FETCH)
        return FAIL(ERR_OP, "MPI_NO_OP serves only calls that fetch. Use MPI_Get_accumulate.");
    if (type->size && !type->uniform)
        return FAIL(ERR_TYPE, "the target's datatype mixes basic types. Accumulate each in a call of its own.");
    if (type->size && buffer_bytes(access->origin) % (size_t)type->uniform->size)
        return FAIL(ERR_TYPE, "the origin's data is not made of %s. Use one basic type at both ends.",
                    datatype_name(type->uniform));
    if (access->op == OP_REPLACE || access->op == OP_NO_OP || !buffer_bytes(access->target))
        return OK;
    return op_check(op, type);
}

static int arg_displacement(const struct window *window, const struct peer *target, int64_t displacement)
{
    if (displacement >= 0 || !target || window->flavor == FLAVOR_DYNAMIC)
        return OK;
    return FAIL(ERR_DISP, "the displacement %lld is negative. Count from the start of the window.",
                (long long)displacement);
}

static int arg_access(const struct call *call, struct access *access)
{
    struct named origin = call->op == MPI_NO_OP ? NO_BUFFER : call->origin;

    access->kind = call->kind;
    access->op = OP_REPLACE;
    access->displacement = (intptr_t)call->target.address;
    access->request = NULL;
    TRY(arg_buffer(origin.address, origin.count, origin.type, &access->origin));
    TRY(arg_buffer(call->result.address, call->result.count, call->result.type, &access->result));
    /* Any address will do that is neither NULL nor MPI_IN_PLACE. */
    TRY(arg_buffer(call, call->target.count, call->target.type, &access->target));
    if (call->kind == AM_ACCUMULATE || call->kind == AM_FETCH)
        TRY(arg_update(call->op, access));
    if (call->rank == MPI_PROC_NULL)
        return OK;
    TRY(arg_fits(access->origin, "origin", access->target, "target"));
    if (call->kind == AM_GET || call->kind == AM_FETCH)
        TRY(arg_fits(access->target, "target", access->result, call->kind == AM_GET ? "origin" : "result"));
    return OK;
}

/* `handle` is NULL in a call that gives no request. */
static OUT_OF_LINE int call_begin(const struct call *call, MPI_Request *handle)
{
    struct window *window;
    struct access access;
    struct peer *target;

    TRY(arg_window(call->window, &window));
    TRY(arg_peer(window, call->rank, &target));
    TRY(arg_access(call, &access));
    TRY(arg_displacement(window, target, access.displacement));
    if (!handle)
        return target ? access_begin(target, &access) : OK;
    access.request = origin_request_new(window);

    int error = target ? access_begin(target, &access) : OK;

    if (error) {
        request_free(access.request);
        return error;
    }
    *handle = request_handle(access.request);
    origin_let_go(access.request);
    if (target && target->mapped) {
        fence_acquire(); /* the request is complete, so the loads of a get must be */
        window_test_at_times(window);
    }
    return OK;
}

static int call_begin_request(const struct call *call, MPI_Request *handle)
{
    *handle = MPI_REQUEST_NULL;
    return call_begin(call, handle);
}

/* What the short way finds. With no `place`, it is not open. */
struct spot {
    char *place;
    struct datatype *type;
    struct window *window;
};

INLINE struct spot call_spot(const struct call *call, struct named local)
{
    struct window *window = window_of_handle(call->window);

    if (UNLIKELY(!window || local.type != call->target.type || local.count != call->target.count ||
                 !abi_datatype_is_predefined(local.type) || (uint64_t)local.count > LONG_OPERATION / 8 ||
                 !local.address || local.address == MPI_IN_PLACE))
        return (struct spot){0};

    struct datatype *type = &datatype_builtins[abi_datatype_id(local.type)];

    if (UNLIKELY(!buffer_is_direct((struct buffer){(void *)local.address, local.count, type})))
        return (struct spot){0};
    return (struct spot){access_place(window, call->rank, (intptr_t)call->target.address, local.count * type->size),
                         type, window};
}

/* The short way for one element. The long way has marked the operators that it has found defined on the type. */
INLINE bool call_update_atomically(const struct call *call, struct named local)
{
    uintptr_t op = abi_op_id(call->op);
    struct spot spot = local.count == 1 && op < BUILTIN_OP_END ? call_spot(call, local) : (struct spot){0};

    if (UNLIKELY(!spot.place))
        return false;

    struct update update = {(int)op, spot.type, call->origin.address, (void *)call->result.address};
    bool given = update.operand && update.operand != MPI_IN_PLACE &&
                 buffer_is_on_host((struct buffer){(void *)update.operand, 1, spot.type});
    bool defined =
        op == OP_NO_OP ? call->kind == AM_FETCH : given && (op == OP_REPLACE || spot.type->operators >> op & 1);

    return LIKELY(defined) && update_atomically(spot.window->peers[call->rank], spot.place, update);
}

#define CALL(kind, origin, result, op) \
    ((struct call){kind, origin, result, {(void *)displacement, target_count, target_type}, rank, op, window})
#define LOCAL ((struct named){address, count, type})
#define RESULT ((struct named){result, result_count, result_type})

int api_put(const void *address, MPI_Count count, MPI_Datatype type, int rank, MPI_Aint displacement,
            MPI_Count target_count, MPI_Datatype target_type, MPI_Win window)
{
    struct spot spot = call_spot(&CALL(AM_PUT, LOCAL, NO_BUFFER, MPI_REPLACE), LOCAL);

    if (UNLIKELY(!spot.place))
        return call_begin(&CALL(AM_PUT, LOCAL, NO_BUFFER, MPI_REPLACE), NULL);
    copy_short(spot.place, address, count * spot.type->size);
    return OK;
}

int api_rput(const void *address, MPI_Count count, MPI_Datatype type, int rank, MPI_Aint displacement,
             MPI_Count target_count, MPI_Datatype target_type, MPI_Win window, MPI_Request *request)
{
    return call_begin_request(&CALL(AM_PUT, LOCAL, NO_BUFFER, MPI_REPLACE), request);
}

int api_get(void *address, MPI_Count count, MPI_Datatype type, int rank, MPI_Aint displacement, MPI_Count target_count,
            MPI_Datatype target_type, MPI_Win window)
{
    struct spot spot = call_spot(&CALL(AM_GET, NO_BUFFER, LOCAL, MPI_NO_OP), LOCAL);

    if (UNLIKELY(!spot.place))
        return call_begin(&CALL(AM_GET, NO_BUFFER, LOCAL, MPI_NO_OP), NULL);
    copy_short(address, spot.place, count * spot.type->size);
    return OK;
}

int api_rget(void *address, MPI_Count count, MPI_Datatype type, int rank, MPI_Aint displacement, MPI_Count target_count,
             MPI_Datatype target_type, MPI_Win window, MPI_Request *request)
{
    return call_begin_request(&CALL(AM_GET, NO_BUFFER, LOCAL, MPI_NO_OP), request);
}

int api_accumulate(const void *address, MPI_Count count, MPI_Datatype type, int rank, MPI_Aint displacement,
                   MPI_Count target_count, MPI_Datatype target_type, MPI_Op op, MPI_Win window)
{
    if (LIKELY(call_update_atomically(&CALL(AM_ACCUMULATE, LOCAL, NO_BUFFER, op), LOCAL)))
        return OK;
    return call_begin(&CALL(AM_ACCUMULATE, LOCAL, NO_BUFFER, op), NULL);
}

int api_raccumulate(const void *address, MPI_Count count, MPI_Datatype type, int rank, MPI_Aint displacement,
                    MPI_Count target_count, MPI_Datatype target_type, MPI_Op op, MPI_Win window, MPI_Request *request)
{
    return call_begin_request(&CALL(AM_ACCUMULATE, LOCAL, NO_BUFFER, op), request);
}

int api_get_accumulate(const void *address, MPI_Count count, MPI_Datatype type, void *result, MPI_Count result_count,
                       MPI_Datatype result_type, int rank, MPI_Aint displacement, MPI_Count target_count,
                       MPI_Datatype target_type, MPI_Op op, MPI_Win window)
{
    bool alike = op == MPI_NO_OP || (count == result_count && type == result_type);

    if (LIKELY(alike && call_update_atomically(&CALL(AM_FETCH, LOCAL, RESULT, op), RESULT)))
        return OK;
    return call_begin(&CALL(AM_FETCH, LOCAL, RESULT, op), NULL);
}

int api_rget_accumulate(const void *address, MPI_Count count, MPI_Datatype type, void *result, MPI_Count result_count,
                        MPI_Datatype result_type, int rank, MPI_Aint displacement, MPI_Count target_count,
                        MPI_Datatype target_type, MPI_Op op, MPI_Win window, MPI_Request *request)
{
    return call_begin_request(&CALL(AM_FETCH, LOCAL, RESULT, op), request);
}

static int arg_predefined(MPI_Datatype handle, struct datatype **type)
{
    TRY(arg_datatype(handle, type));
    return (*type)->predefined ? OK : FAIL(ERR_TYPE, "this call takes one element of a predefined datatype. Pass one.");
}

int api_fetch_and_op(const void *address, void *result, MPI_Datatype type, int rank, MPI_Aint displacement, MPI_Op op,
                     MPI_Win window)
{
    struct datatype *basic;

    if (UNLIKELY(!abi_datatype_is_predefined(type)))
        TRY(arg_predefined(type, &basic));
    return api_get_accumulate(address, 1, type, result, 1, type, rank, displacement, 1, type, op, window);
}

int api_compare_and_swap(const void *address, const void *compare, void *result, MPI_Datatype handle, int rank,
                         MPI_Aint displacement, struct window *window)
{
    struct datatype *type;
    struct peer *target;
    char operand[2 * sizeof(__int128)];

    TRY(arg_peer(window, rank, &target));
    TRY(arg_predefined(handle, &type));
    type = type->uniform;

    enum family family = builtin_family(type);

    if (family != FAMILY_SIGNED && family != FAMILY_UNSIGNED && family != FAMILY_LOGICAL && family != FAMILY_BITS)
        return FAIL(ERR_TYPE, "%s cannot be compared and swapped. Use an integer of its size.", datatype_name(type));
    if (!target)
        return OK;
    TRY(arg_pointer(address, "origin_addr"));
    TRY(arg_pointer(compare, "compare_addr"));
    TRY(arg_pointer(result, "result_addr"));

    /* No such type is wider, but the compiler cannot tell. */
    size_t size = MIN((size_t)type->size, sizeof operand / 2);
    char *place =
        buffer_is_direct((struct buffer){result, 1, type}) ? access_place(window, rank, displacement, size) : NULL;

    buffer_read(buffer_of_bytes(address, size), 0, operand, size);
    buffer_read(buffer_of_bytes(compare, size), 0, operand + size, size);
    if (LIKELY(place && update_atomically(target, place, (struct update){OP_SWAP, type, operand, result})))
        return OK;
    TRY(arg_displacement(window, target, displacement));
    return access_begin(
        target, &(struct access){
                    AM_FETCH, OP_SWAP, {operand, 2, type}, {result, 1, type}, {NULL, 1, type}, displacement, NULL});
}
