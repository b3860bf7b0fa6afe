/* Replaces the arguments that describe a section with ones that C can take: see api/section.h. Only what is
 * significant on this rank is looked at, since a program may pass anything for the rest. */
#include "fortran/sections.h"

#include "base/error.h"

#include <inttypes.h>

/* What becomes of one buffer. */
struct plan {
    const struct role *role;
    void *base;
    bool has_gaps, is_written;
    struct section section;
    struct usage usage;
    MPI_Fint laid;
};

static int64_t number_at(const struct call *call, struct place place)
{
    return numbers_at((struct numbers){call->arguments[place.index], place.wide}, 0);
}

static struct numbers array_at(const struct call *call, struct place place)
{
    return (struct numbers){call->arguments[place.index], place.wide};
}

static void number_replace(struct call *call, struct place place, bool value)
{
    static int64_t wide[] = {0, 1};
    static int narrow[] = {0, 1};

    call->arguments[place.index] = place.wide ? (void *)&wide[value] : &narrow[value];
}

static MPI_Comm call_comm(const struct call *call)
{
    return call->shape->comm.index ? PMPI_Comm_f2c((int)number_at(call, call->shape->comm)) : MPI_COMM_NULL;
}

/* The first buffer of a reduction is its input. */
static bool is_in_place(const struct call *call)
{
    return fortran_buffer(descriptor_base(call->arguments[call->shape->roles[0].buffer.index])) == MPI_IN_PLACE;
}

static bool is_root(struct comm_shape comm, int root)
{
    return root == (comm.is_inter ? MPI_ROOT : comm.rank);
}

static bool is_used(const struct call *call, const struct role *role, struct comm_shape comm)
{
    int partner = role->partner.index ? (int)number_at(call, role->partner) : 0;

    if (call->shape->op.index && role->buffer.index == 1 &&
        PMPI_Op_f2c((int)number_at(call, call->shape->op)) == MPI_NO_OP)
        return false;
    switch (role->used) {
    case USED_WITH_PEER:
    case USED_IN_BCAST:
        return partner != MPI_PROC_NULL;
    case USED_AT_ROOT:
        return is_root(comm, partner);
    case USED_AT_LEAVES:
        return partner != MPI_PROC_NULL && partner != MPI_ROOT;
    case USED_AFTER_FIRST:
        return comm.rank || is_in_place(call);
    default:
        return true;
    }
}

/* -1, which no call accepts, if there are too many. */
static int64_t times(int64_t count, int64_t blocks)
{
    return __builtin_mul_overflow(count, blocks, &count) ? -1 : count;
}

static int64_t scattered_count(const struct call *call, const struct role *role, struct comm_shape comm)
{
    bool is_whole = role->blocks == BLOCKS_OPERAND || is_in_place(call);
    int64_t total = 0;

    if (!role->counts.index)
        return times(number_at(call, role->count), is_whole ? comm.size : 1);
    for (int rank = 0; rank < comm.size; rank++)
        if ((is_whole || rank == comm.rank) &&
            __builtin_add_overflow(total, numbers_at(array_at(call, role->counts), rank), &total))
            return -1;
    return total;
}

static struct usage usage_of(const struct call *call, const struct role *role, struct comm_shape comm)
{
    struct usage usage = {.type = role->type.index ? PMPI_Type_f2c((int)number_at(call, role->type)) : MPI_BYTE};

    if (role->blocks == BLOCKS_OPERAND || role->blocks == BLOCKS_SHARE) {
        usage.count = scattered_count(call, role, comm);
        return usage;
    }
    usage.count = role->blocks == BLOCKS_PARTITIONS     ? number_at(call, call->shape->partitions)
                  : role->blocks == BLOCKS_PEERS        ? comm.peers
                  : role->blocks == BLOCKS_SOURCES      ? comm.indegree
                  : role->blocks == BLOCKS_DESTINATIONS ? comm.outdegree
                                                        : 1;
    if (role->count.index)
        usage.count = times(usage.count, number_at(call, role->count));
    usage.counts = array_at(call, role->counts);
    usage.displacements = array_at(call, role->displacements);
    usage.types = call->arguments[role->types.index];
    return usage;
}

static void section_read(struct section *section, const struct c_descriptor *buffer)
{
    section_init(section, (int64_t)buffer->element_bytes);
    for (int i = 0; i < buffer->rank; i++)
        section_extend(section, MAX(buffer->dimensions[i].extent, 0), buffer->dimensions[i].stride);
}

static int check_footprint(const struct plan *plan, struct footprint footprint)
{
    if (footprint.low < 0 || footprint.high > plan->section.bytes)
        return FAIL(ERR_COUNT,
                    "the call uses bytes %" PRId64 " to %" PRId64 " of an array section that has %" PRId64
                    ". Its count and datatype must fit the section's elements, taken as consecutive.",
                    footprint.low, footprint.high - 1, plan->section.bytes);
    if (plan->role->passing == PASS_RUN)
        return FAIL(ERR_BUFFER,
                    "the array section has gaps, and this call needs memory with none. Pass a contiguous array.");
    return OK;
}

static int plan_make(const struct call *call, const struct role *role, struct comm_shape comm, struct plan *plan)
{
    const struct c_descriptor *buffer = call->arguments[role->buffer.index];
    bool is_suspect = kind_is_suspect(buffer->type, role->type.index ? (int)number_at(call, role->type) : 0);

    plan->role = role;
    plan->base = buffer->base;
    plan->has_gaps = false;
    if (!buffer->base || (!is_suspect && c_descriptor_is_contiguous(buffer)) || !is_used(call, role, comm))
        return OK;
    TRY(kind_check_polymorphism(buffer));
    if (role->passing == PASS_ADDRESS || fortran_buffer(buffer->base) != buffer->base)
        return OK;
    section_read(&plan->section, buffer);
    plan->usage = usage_of(call, role, comm);

    struct footprint footprint = godwit_section_measure(&plan->usage);

    if (is_suspect && footprint.bytes)
        TRY(kind_check(buffer, plan->section.bytes, footprint, call->shape->large));
    /* A contiguous buffer may be just the start of the data, as an array's element is. */
    if (!footprint.bytes || plan->section.rank == 1)
        return OK;
    if (footprint.low >= 0 && footprint.high <= MIN(plan->section.dimensions[0].extent, plan->section.bytes))
        return OK;
    TRY(check_footprint(plan, footprint));
    plan->has_gaps = true;
    plan->is_written =
        role->is_written && !(role->used == USED_IN_BCAST && is_root(comm, (int)number_at(call, role->partner)));
    return OK;
}

static void call_refuse(struct call *call, int error)
{
    const struct call_shape *shape = call->shape;
    MPI_Win win = shape->win.index ? PMPI_Win_f2c((int)number_at(call, shape->win)) : MPI_WIN_NULL;
    MPI_File file = shape->file.index ? PMPI_File_f2c((int)number_at(call, shape->file)) : MPI_FILE_NULL;
    int *request = call->arguments[shape->request.index], *ierror = call->arguments[shape->ierror.index];
    int code =
        godwit_refuse(error, error_explanation(), shape->name, call_comm(call), win, shape->file.index ? &file : NULL);

    if (request)
        *request = PMPI_Request_c2f(MPI_REQUEST_NULL);
    /* A file's errors return by default, so the other ranks of a collective must not be left waiting. */
    if (shape->file.index && shape->roles[0].count.index) {
        call->arguments[shape->roles[0].buffer.index] = NULL;
        number_replace(call, shape->roles[0].count, 0);
        call_make(call);
    }
    if (ierror)
        *ierror = code;
}

static void plan_apply(struct call *call, struct plan *plan, struct stage **stages)
{
    const struct role *role = plan->role;

    if (plan->has_gaps && role->passing == PASS_STAGED)
        plan->base = godwit_section_stage(stages, plan->base, &plan->section, &plan->usage, plan->is_written);
    if (plan->has_gaps && role->passing == PASS_LAID) {
        plan->laid = PMPI_Type_c2f(godwit_section_lay(&plan->section, &plan->usage));
        call->arguments[role->type.index] = &plan->laid;
        number_replace(call, role->count, 1);
    }
    call->arguments[role->buffer.index] = plan->base;
}

void call_with_sections(struct call *call)
{
    const struct call_shape *shape = call->shape;
    struct comm_shape comm =
        shape->roles[0].passing == PASS_STAGED ? godwit_comm_shape(call_comm(call)) : (struct comm_shape){0};
    struct plan plans[MOST_BUFFERS];
    struct stage *stages = NULL;
    int count = 0;

    for (; count < MOST_BUFFERS && shape->roles[count].buffer.index; count++) {
        int error = plan_make(call, &shape->roles[count], comm, &plans[count]);

        if (error) {
            call_refuse(call, error);
            return;
        }
    }
    for (int i = 0; i < count; i++)
        plan_apply(call, &plans[i], &stages);
    call_make(call);
    if (stages)
        godwit_section_unstage(stages, shape->request.index ? PMPI_Request_f2c((int)number_at(call, shape->request))
                                                            : MPI_REQUEST_NULL);
    for (int i = 0; i < count; i++)
        if (plans[i].has_gaps && plans[i].role->passing == PASS_LAID)
            PMPI_Type_free(&(MPI_Datatype){PMPI_Type_f2c(plans[i].laid)});
}
