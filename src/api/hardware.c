/* The hardware that holds a process, and splitting a communicator by it. */
#include "api/args.h"
#include "api/session.h"
#include "boot/boot.h"
#include "boot/machine.h"
#include "coll/coll.h"
#include "comm/create.h"

#include <limits.h>
#include <string.h>
#include <strings.h>

#define PROVIDER "hwloc://"
#define LEVEL_NAME(level, name) PROVIDER #name,
static const char *const level_names[LEVELS] = {MACHINE_LEVELS(LEVEL_NAME)};
static const char resource_key[] = "mpi_hw_resource_type";

int api_get_hw_resource_info(MPI_Info *hw_info)
{
    struct info *info = info_give(NULL, hw_info);

    for (enum level level = 0; level < LEVELS; level++)
        if (machine_part(level) != PART_ABSENT)
            info_set(info, level_names[level], machine_part(level) == PART_SEVERAL ? "false" : "true");
    return OK;
}

/* LEVELS if the name is NULL or unknown. */
static enum level level_named(const char *name)
{
    if (name && !strcmp(name, "mpi_shared_memory"))
        return LEVEL_MACHINE;
    for (enum level level = 0; name && level < LEVELS; level++)
        if (!strcasecmp(name, level_names[level]) || !strcasecmp(name, level_names[level] + strlen(PROVIDER)))
            return level;
    return LEVELS;
}

/* Jobs share no memory and no process set, so each has colors of its own. */
static int first_color(void)
{
    return (int)(job.id % (INT_MAX / 2));
}

static int level_color(enum level level)
{
    int part = level == LEVELS ? PART_ABSENT : machine_part(level);

    return part < 0 ? NO_COLOR : first_color() + part * job.node_count + boot_node(job.rank);
}

/* Only a session's communicators know of process sets. */
static int color_of_pset(const struct comm *comm, const char *name)
{
    const struct rank_map *members;

    if (!session_of(comm) || arg_pset(name, &members))
        return NO_COLOR;
    return first_color() + members->first;
}

/* The largest level that parts the ranks of an unguided split, or LEVELS. One that passed MPI_UNDEFINED cannot know
 * which kind of split the others make, so every split takes part in this. */
static int level_dividing(struct team *team, bool unguided, enum level *found)
{
    struct {
        int highest, lowest_negated;
    } colors[LEVELS];

    for (enum level level = 0; level < LEVELS; level++) {
        colors[level].highest = unguided ? level_color(level) : NO_COLOR;
        colors[level].lowest_negated = unguided ? -level_color(level) : -INT_MAX;
    }
    TRY(coll_allreduce(team, OP_MAX, (struct buffer){colors, 2 * (int64_t)LEVELS, datatype_int}));
    *found = 0;
    while (*found < LEVELS && colors[*found].highest <= -colors[*found].lowest_negated)
        ++*found;
    return OK;
}

int api_comm_split_type(struct comm *comm, int split_type, int key, struct info *hints, struct comm **made)
{
    bool unguided = split_type == MPI_COMM_TYPE_HW_UNGUIDED;
    enum level level = LEVELS, dividing = LEVELS;
    int pset_color = NO_COLOR;

    if (split_type == MPI_COMM_TYPE_SHARED)
        level = LEVEL_MACHINE;
    else if (split_type == MPI_COMM_TYPE_HW_GUIDED || split_type == MPI_COMM_TYPE_RESOURCE_GUIDED)
        level = level_named(info_get(hints, resource_key));
    else if (!unguided && split_type != MPI_UNDEFINED)
        return FAIL(ERR_ARG, "%d is no kind of split. Pass an MPI_COMM_TYPE_ constant or MPI_UNDEFINED.", split_type);
    if (split_type == MPI_COMM_TYPE_RESOURCE_GUIDED && info_get(hints, "mpi_pset_name"))
        pset_color = color_of_pset(comm, info_get(hints, "mpi_pset_name"));
    if (!comm->team.inter)
        TRY(level_dividing(&comm->team, unguided, &dividing));
    TRY(comm_split(comm, pset_color != NO_COLOR ? pset_color : level_color(unguided ? dividing : level), key, made));
    if (unguided && *made && hints && dividing < LEVELS)
        info_set(hints, resource_key, level_names[dividing]);
    return OK;
}
