/* Ranks are dealt onto the hosts' slots, and a host that gets one becomes a node.
 *
 * A program's hosts come from its own options, or else are the first program's, whose dealing it continues. Dealing
 * goes in rounds: when every slot is taken, all are free again, so more ranks than slots is no error. Ranking
 * then puts each program's ranks in order. Which CPUs they get is left to each host. */
#include "cmd/mpiexec/hosts.h"

#include "base/error.h"
#include "base/text.h"
#include "boot/boot.h"
#include "boot/nodes.h"
#include "cmd/mpiexec/allocation.h"
#include "cmd/mpiexec/binding.h"
#include "cmd/mpiexec/candidates.h"
#include "cmd/mpiexec/family.h"
#include "cmd/mpiexec/placement.h"
#include "cmd/mpiexec/rankfile.h"
#include "cmd/mpiexec/survey.h"

#include <limits.h>
#include <strings.h>

struct deal {
    /* A host that ranks are dealt to. Under --map-by seq, each line that names it is one. */
    struct target {
        int candidate;
        bool is_bare;               /* it is named once, and without a count */
        int64_t slots, room, taken; /* `room` is what max_slots still allows, and `taken` counts within a round */
    } * targets;
    int count, turn, streak; /* how many ranks the target whose turn it is has had in a row */
    int64_t slots;
};

static struct target *target_find(const struct deal *deal, int candidate)
{
    int target = candidates[candidate].target;

    return target < deal->count && deal->targets[target].candidate == candidate ? &deal->targets[target] : NULL;
}

static int targets_make(const struct host_list *list, struct deal *deal)
{
    deal->targets = memory_zeroed((size_t)list->count, sizeof *deal->targets);
    for (const struct host *host = list->hosts; host < list->hosts + list->count; host++) {
        int candidate;

        TRY(candidate_find(host->name, &candidate));
        struct target *target = policy.map_by == MAP_BY_LINE ? NULL : target_find(deal, candidate);
        if (!target)
            target = &deal->targets[candidates[candidate].target = deal->count++];
        target->is_bare = !target->slots && !host->slots && !host->max_slots;
        target->candidate = candidate;
        target->slots += host->slots ? host->slots : MAX(host->max_slots, 1);
        target->room += host->max_slots ? host->max_slots : RANK_LIMIT;
    }
    return OK;
}

/* Beside a hostfile, --host picks some of its hosts, with the file's slots unless it gives its own. */
static int slots_borrow(struct host_list *picked, const struct host_list *file)
{
    struct deal listed = {0};
    int failure = targets_make(file, &listed), candidate;

    for (struct host *host = picked->hosts; !failure && host < picked->hosts + picked->count; host++) {
        if ((failure = candidate_find(host->name, &candidate)))
            break;
        const struct target *target = target_find(&listed, candidate);
        if (!target)
            failure = FAIL(ERR_ARG, "--host names %s, which is not in the hostfile. Add it, or drop one of the two.",
                           host->name);
        else if (!host->slots)
            *host = (struct host){host->name, (int)MIN(target->slots, RANK_LIMIT), (int)MIN(target->room, RANK_LIMIT)};
    }
    free(listed.targets);
    return failure;
}

static bool names_hosts(const struct program *program)
{
    return program->hosts.count || program->hostfile;
}

/* With no host named, this machine is the only one, and its slots are left at 0. */
static int targets_find(struct program *program, struct deal *deal)
{
    const struct program *filer = program->hostfile ? program : &options.common;
    struct host_list *list =
        names_hosts(program) || !options.common.hosts.count ? &program->hosts : &options.common.hosts;
    struct host_list *file = &program->hostfile_hosts;
    const char *path = policy.sequence_file ? policy.sequence_file : filer->hostfile;

    if (!path && !list->count)
        path = options.default_hostfile;
    if (path)
        TRY(allocation_or_hostfile_read(path, file));
    if (file->ignores_keys)
        error_report("%s: ifhn= and binding= are ignored. Use GODWIT_INTERFACES and --bind-to.", path);
    if (policy.sequence_file)
        list = file;
    else if (list->count && file->count)
        TRY(slots_borrow(list, file));
    if (!list->count && !file->count)
        TRY(family_hosts(list));
    if (!list->count && !file->count && !options.ignores_allocation)
        TRY(allocation_hosts(list));
    if (list->count || file->count)
        TRY(targets_make(list->count ? list : file, deal));
    else
        *deal = (struct deal){memory_copy(&(struct target){.room = RANK_LIMIT}, sizeof(struct target)), .count = 1};

    /* Open MPI gives a hostfile's bare name a slot for each core. Hydra gives it one, and so does Godwit unless the
     * mapping is Open MPI's and the number matters. */
    bool counts_bare = policy.follows_open_mpi && !list->count && !filer->has_hydra_hostfile && !policy.map_count &&
                       !policy.bind_count && policy.map_by != MAP_BY_LINE &&
                       (policy.map_by != MAP_BY_NODE || !program->ranks || policy.keeps_to_slots || policy.cpus_each);
    for (struct target *target = deal->targets; target < deal->targets + deal->count; target++) {
        const struct allotment *allotment =
            options.ignores_allocation ? NULL : allocation_find(candidates[target->candidate].name);

        /* In an allocation it gives what the scheduler did. */
        if (target->is_bare && counts_bare && allotment)
            target->slots = MAX(allotment->slots, 1);
        target->is_bare &= counts_bare && !allotment;
    }
    return OK;
}

static int local_targets_drop(struct deal *deal)
{
    int kept = 0;

    for (int i = 0; i < deal->count; i++) {
        const char *name = candidates[deal->targets[i].candidate].name;

        /* Under the fork launcher, each name is a candidate of its own. */
        if (strcasecmp(name, candidates[THIS_MACHINE].name) != 0 && strcasecmp(name, "localhost") != 0)
            deal->targets[kept++] = deal->targets[i];
    }
    deal->count = kept;
    return kept ? OK : FAIL(ERR_ARG, "NOLOCAL leaves no host to run on. Name others with --host.");
}

static int shapes_learn(const struct deal *deal)
{
    char **names = memory_zeroed((size_t)deal->count, sizeof *names);
    int *asked = memory_zeroed((size_t)deal->count, sizeof *asked), count = 0, failure = OK;
    struct shape *shapes = memory_zeroed((size_t)deal->count, sizeof *shapes);

    for (int i = 0; i < deal->count && !failure; i++) {
        struct candidate *candidate = &candidates[deal->targets[i].candidate];

        if (candidate->shape.objects)
            continue;
        if (deal->targets[i].candidate == THIS_MACHINE || options.launcher == LAUNCHER_FORK) {
            failure = mapping_measure(&candidate->shape);
        } else {
            candidate->shape.objects = 1;
            names[count] = candidate->name;
            asked[count++] = deal->targets[i].candidate;
        }
    }
    if (count && !failure)
        failure = survey_take(names, count, shapes);
    for (int i = 0; i < count; i++)
        candidates[asked[i]].shape = shapes[i];
    free(names);
    free(asked);
    free(shapes);
    return failure;
}

/* Whether a host's ranks are no more than can have PE CPUs each. With one host and -n, that would change nothing. */
static bool slots_follow_cpus(const struct program *program, const struct deal *deal)
{
    return policy.cpus_each > 1 && policy.bind_level != LEVEL_NONE && (deal->count > 1 || !program->ranks) &&
           policy.map_by != MAP_BY_LINE;
}

static int64_t target_per_objects(const struct target *target, bool keeps_to_count)
{
    int64_t ranks = (int64_t)policy.per_object * candidates[target->candidate].shape.objects;

    return keeps_to_count && target->slots && !target->is_bare ? MIN(ranks, target->slots) : ranks;
}

/* Under ppr:N:OBJECT, the hosts' own counts hold as long as they leave room for all ranks. */
static bool counts_suffice(const struct program *program, const struct deal *deal)
{
    int64_t slots = 0;

    for (int i = 0; i < deal->count; i++)
        slots += target_per_objects(&deal->targets[i], true);
    return program->ranks && program->ranks <= slots && options.program_count == 1;
}

static void target_size(struct target *target, bool follows_cpus, bool keeps_to_count)
{
    const struct shape *shape = &candidates[target->candidate].shape;

    if (policy.per_host || policy.per_object) {
        target->slots = policy.per_host ? policy.per_host : target_per_objects(target, keeps_to_count);
    } else {
        if (target->is_bare || policy.counts_slots)
            target->slots = shape->slots;
        if (follows_cpus)
            target->slots = MIN(target->slots, shape->fits);
        if (policy.cpu_list)
            target->slots = MIN(target->slots, ranges_count(policy.cpu_list));
    }
    if (policy.keeps_to_slots && target->slots)
        target->room = MIN(target->room, target->slots);
}

static int deal_open(struct program *program, struct deal *deal)
{
    TRY(targets_find(program, deal));
    if (policy.avoids_local)
        TRY(local_targets_drop(deal));

    bool follows_cpus = slots_follow_cpus(program, deal),
         counts = follows_cpus || policy.counts_slots || policy.per_object;
    for (int i = 0; i < deal->count; i++)
        counts |= deal->targets[i].is_bare;
    if (!policy.rankfile && ((counts && !policy.per_host) || policy.map_by == MAP_BY_SPAN ||
                             (policy.rank_by == RANK_BY_SPAN && deal->count > 1)))
        TRY(shapes_learn(deal));

    bool keeps_to_counts = counts_suffice(program, deal);
    for (struct target *target = deal->targets; target < deal->targets + deal->count; target++) {
        if (!policy.rankfile)
            target_size(target, follows_cpus, keeps_to_counts);
        deal->slots += target->slots;
        family_add_host(candidates[target->candidate].name, target->slots);
        if (options.shows_slots)
            error_report("%s has %lld slots.", candidates[target->candidate].name,
                         (long long)(target->slots ? target->slots : binding_cpu_count()));
    }
    return OK;
}

/* Open MPI goes round only once. It spreads the ranks that have no slot evenly, or all of them if it maps by node. */
static void deal_oversubscribe(struct deal *deal, int ranks)
{
    int64_t extra = ranks - deal->slots;

    for (int i = 0; extra > 0 && i < deal->count; i++)
        deal->targets[i].slots +=
            policy.map_by == MAP_BY_NODE ? ranks : extra / deal->count + (i < extra % deal->count);
}

/* How many ranks in a row a host gets, if they go round the hosts or round all their objects. */
static int target_streak(const struct target *target, bool by_node, bool by_object)
{
    return by_node ? 1 : by_object ? MAX(candidates[target->candidate].shape.objects, 1) : RANK_LIMIT + 1;
}

static int deal_next(struct deal *deal, int *chosen)
{
    for (int tried = 0; tried < 2 * deal->count;
         tried++, deal->turn = (deal->turn + 1) % deal->count, deal->streak = 0) {
        if (tried == deal->count)
            for (int i = deal->turn = 0; i < deal->count; i++)
                deal->targets[i].taken = 0;

        struct target *target = &deal->targets[deal->turn];
        if (!target->room || target->taken == MAX(target->slots, 1))
            continue;
        target->room--;
        target->taken++;
        *chosen = deal->turn;
        if (++deal->streak == target_streak(target, policy.map_by == MAP_BY_NODE, policy.map_by == MAP_BY_SPAN)) {
            deal->turn = (deal->turn + 1) % deal->count;
            deal->streak = 0;
        }
        return OK;
    }
    return FAIL(ERR_ARG, "the ranks exceed the hosts' max_slots, or their slots under NOOVERSUBSCRIBE. Ask for fewer "
                         "ranks, or name more hosts.");
}

static int key_compare(const void *first, const void *second)
{
    int64_t a = *(const int64_t *)first, b = *(const int64_t *)second;

    return (a > b) - (a < b);
}

/* Sorts the ranks' targets by the round in which the ranking reaches them, and then by target. */
static void targets_rank(const struct deal *deal, int targets[], int count)
{
    int64_t *keys = memory_zeroed((size_t)count, sizeof *keys);
    int *reached = memory_zeroed((size_t)deal->count, sizeof *reached);

    for (int i = 0; i < count; i++) {
        int streak =
            target_streak(&deal->targets[targets[i]], policy.rank_by == RANK_BY_NODE, policy.rank_by == RANK_BY_SPAN);

        keys[i] = (int64_t)(reached[targets[i]]++ / streak) * deal->count + targets[i];
    }
    qsort(keys, (size_t)count, sizeof *keys, key_compare);
    for (int i = 0; i < count; i++)
        targets[i] = (int)(keys[i] % deal->count);
    free(keys);
    free(reached);
}

/* Finds a candidate for each of `count` ranks. */
static int ranks_deal(struct deal *deal, int chosen[], int count)
{
    if (policy.oversubscribes && policy.follows_open_mpi && options.program_count == 1 && deal->slots)
        deal_oversubscribe(deal, count);
    for (int i = 0; i < count; i++)
        TRY(deal_next(deal, &chosen[i]));
    if (policy.rank_by && policy.map_by != MAP_BY_LINE)
        targets_rank(deal, chosen, count);
    for (int i = 0; i < count; i++)
        chosen[i] = deal->targets[chosen[i]].candidate;
    return OK;
}

static int rank_look_up(const struct deal *deal, int rank, int *candidate)
{
    const struct rankfile_entry *entry = &rankfile.entries[rank];

    if (!entry->line)
        return FAIL(ERR_ARG, "%s has no line for rank %d. Add one, or ask for fewer ranks.", policy.rankfile, rank);
    if (entry->host)
        return candidate_find(entry->host, candidate);
    if (entry->position >= deal->count)
        return FAIL(ERR_ARG, "%s, line %d: there is no host +n%d. The job has %d, counted from 0.", policy.rankfile,
                    entry->line, entry->position, deal->count);
    *candidate = deal->targets[entry->position].candidate;
    return OK;
}

static int ranks_choose(struct program *program, const struct deal *deal, bool has_own_hosts)
{
    if (program->ranks)
        return OK;
    if (options.program_count > 1 && !has_own_hosts) {
        program->ranks = 1;
    } else if (policy.rankfile) {
        program->ranks = options.program_count > 1 ? 1 : rankfile.count;
    } else if (deal->slots) {
        program->ranks = (int)MIN(deal->slots, RANK_LIMIT + 1);
    } else {
        int quota = boot_cpu_quota() / MAX(policy.cpus_each, 1);
        struct shape shape;

        TRY(mapping_measure(&shape));
        program->ranks = policy.is_ordered
                             ? ranges_count(policy.cpu_list)
                             : MAX(MIN(MIN(policy.cpus_each > 1 ? shape.fits : INT_MAX, shape.slots), quota), 1);
    }
    return OK;
}

int hosts_assign(void)
{
    static struct deal *deals; /* by program */
    static int *nodes;         /* by rank */
    int64_t ranks = 0, slots = 0;

    candidates_open();
    nodes = NEW(int);
    deals = memory_zeroed((size_t)options.program_count + 1, sizeof *deals);
    for (int i = 0; i < options.program_count; i++) {
        struct program *program = &options.programs[i];
        struct deal *deal = &deals[names_hosts(program) ? i : names_hosts(&options.common) ? options.program_count : 0];

        if (!deal->count) {
            TRY(deal_open(program, deal));
            slots += deal->slots;
        }
        TRY(ranks_choose(program, deal, i && names_hosts(program)));
        if (ranks + program->ranks > RANK_LIMIT)
            return FAIL(ERR_ARG, "a job has at most %d ranks. Ask for fewer.", RANK_LIMIT);
        nodes = memory_resize(nodes, (size_t)(ranks + program->ranks), sizeof *nodes);
        if (!policy.rankfile)
            TRY(ranks_deal(deal, nodes + ranks, program->ranks));
        for (int64_t end = ranks + program->ranks; ranks < end; ranks++) {
            if (policy.rankfile)
                TRY(rank_look_up(deal, (int)ranks, &nodes[ranks]));

            struct candidate *candidate = &candidates[nodes[ranks]];
            if (candidate->node == NO_NODE)
                placement_add_node(candidate->name, &candidate->node);
            nodes[ranks] = candidate->node;
        }
    }
    placement.mapping = nodes_format(nodes, (int)ranks);
    placement.universe_size = (int)MAX(ranks, slots ? MIN(slots, RANK_LIMIT) : binding_cpu_count());
    placement.own_node = placement.root_node = options.launcher == LAUNCHER_FORK ? 0 : candidates[THIS_MACHINE].node;
    placement.own_name =
        placement.own_node == NO_NODE ? candidates[THIS_MACHINE].name : placement.names[placement.own_node];
    return OK;
}
