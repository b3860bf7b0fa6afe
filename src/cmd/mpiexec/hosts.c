/* Ranks are dealt onto the hosts' slots, and a host that gets one becomes a node.
 *
 * A program's hosts come from its own options, or else are the first program's, whose dealing it continues. Dealing
 * goes in rounds: when every slot is taken, all are free again, so more ranks than slots is no error. Ranking
 * then puts each program's ranks in order. Which CPUs they get is left to each host. */
#include "cmd/mpiexec/hosts.h"

#include "base/error.h"
#include "base/text.h"
#include "boot/boot.h"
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
    struct seat {
        int candidate;
        bool is_bare;               /* it is named once, and without a count */
        int64_t slots, room, taken; /* `room` is what max_slots still allows, and `taken` counts within a round */
    } * seats;
    int count, turn, streak; /* how many ranks the seat whose turn it is has had in a row */
    int64_t slots;
};

static struct seat *seat_find(const struct deal *deal, int candidate)
{
    int seat = candidates[candidate].seat;

    return seat < deal->count && deal->seats[seat].candidate == candidate ? &deal->seats[seat] : NULL;
}

static int seats_make(const struct host_list *list, struct deal *deal)
{
    deal->seats = memory_zeroed((size_t)list->count, sizeof *deal->seats);
    for (const struct host *host = list->hosts; host < list->hosts + list->count; host++) {
        int candidate;

        TRY(candidate_find(host->name, &candidate));
        struct seat *seat = policy.map_by == MAP_BY_LINE ? NULL : seat_find(deal, candidate);
        if (!seat)
            seat = &deal->seats[candidates[candidate].seat = deal->count++];
        seat->is_bare = !seat->slots && !host->slots && !host->max_slots;
        seat->candidate = candidate;
        seat->slots += host->slots ? host->slots : MAX(host->max_slots, 1);
        seat->room += host->max_slots ? host->max_slots : RANK_LIMIT;
    }
    return OK;
}

/* Beside a hostfile, --host picks some of its hosts, with the file's slots unless it gives its own. */
static int slots_borrow(struct host_list *picked, const struct host_list *file)
{
    struct deal offer = {0};
    int failure = seats_make(file, &offer), candidate;

    for (struct host *host = picked->hosts; !failure && host < picked->hosts + picked->count; host++) {
        if ((failure = candidate_find(host->name, &candidate)))
            break;
        const struct seat *seat = seat_find(&offer, candidate);
        if (!seat)
            failure = FAIL(ERR_ARG, "--host names %s, which is not in the hostfile. Add it, or drop one of the two.",
                           host->name);
        else if (!host->slots)
            *host = (struct host){host->name, (int)MIN(seat->slots, RANK_LIMIT), (int)MIN(seat->room, RANK_LIMIT)};
    }
    free(offer.seats);
    return failure;
}

static bool names_hosts(const struct program *program)
{
    return program->hosts.count || program->hostfile;
}

/* With no host named, this machine is the only one, and its slots are left at 0. */
static int seats_find(struct program *program, struct deal *deal)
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
        TRY(seats_make(list->count ? list : file, deal));
    else
        *deal = (struct deal){memory_copy(&(struct seat){.room = RANK_LIMIT}, sizeof(struct seat)), .count = 1};

    /* Open MPI gives a hostfile's bare name a slot for each core. Hydra gives it one, and so does Godwit unless the
     * mapping is Open MPI's and the number matters. */
    bool counts_bare = policy.follows_open_mpi && !list->count && !filer->has_hydra_hostfile && !policy.map_count &&
                       !policy.bind_count && policy.map_by != MAP_BY_LINE &&
                       (policy.map_by != MAP_BY_NODE || !program->ranks || policy.keeps_to_slots || policy.cpus_each);
    for (struct seat *seat = deal->seats; seat < deal->seats + deal->count; seat++) {
        const struct allotment *allotment =
            options.ignores_allocation ? NULL : allocation_find(candidates[seat->candidate].name);

        /* In an allocation it gives what the scheduler did. */
        if (seat->is_bare && counts_bare && allotment)
            seat->slots = MAX(allotment->slots, 1);
        seat->is_bare &= counts_bare && !allotment;
    }
    return OK;
}

static int local_seats_drop(struct deal *deal)
{
    int kept = 0;

    for (int i = 0; i < deal->count; i++) {
        const char *name = candidates[deal->seats[i].candidate].name;

        /* Under the fork launcher, each name is a candidate of its own. */
        if (strcasecmp(name, candidates[THIS_MACHINE].name) != 0 && strcasecmp(name, "localhost") != 0)
            deal->seats[kept++] = deal->seats[i];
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
        struct candidate *candidate = &candidates[deal->seats[i].candidate];

        if (candidate->shape.objects)
            continue;
        if (deal->seats[i].candidate == THIS_MACHINE || options.launcher == LAUNCHER_FORK) {
            failure = mapping_measure(&candidate->shape);
        } else {
            candidate->shape.objects = 1;
            names[count] = candidate->name;
            asked[count++] = deal->seats[i].candidate;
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

static int64_t seat_per_objects(const struct seat *seat, bool keeps_to_count)
{
    int64_t ranks = (int64_t)policy.per_object * candidates[seat->candidate].shape.objects;

    return keeps_to_count && seat->slots && !seat->is_bare ? MIN(ranks, seat->slots) : ranks;
}

/* Under ppr:N:OBJECT, the hosts' own counts hold as long as they leave room for all ranks. */
static bool counts_suffice(const struct program *program, const struct deal *deal)
{
    int64_t slots = 0;

    for (int i = 0; i < deal->count; i++)
        slots += seat_per_objects(&deal->seats[i], true);
    return program->ranks && program->ranks <= slots && options.program_count == 1;
}

static void seat_size(struct seat *seat, bool follows_cpus, bool keeps_to_count)
{
    const struct shape *shape = &candidates[seat->candidate].shape;

    if (policy.per_host || policy.per_object) {
        seat->slots = policy.per_host ? policy.per_host : seat_per_objects(seat, keeps_to_count);
    } else {
        if (seat->is_bare || policy.counts_slots)
            seat->slots = shape->slots;
        if (follows_cpus)
            seat->slots = MIN(seat->slots, shape->fits);
        if (policy.cpu_list)
            seat->slots = MIN(seat->slots, ranges_count(policy.cpu_list));
    }
    if (policy.keeps_to_slots && seat->slots)
        seat->room = MIN(seat->room, seat->slots);
}

static int deal_open(struct program *program, struct deal *deal)
{
    TRY(seats_find(program, deal));
    if (policy.avoids_local)
        TRY(local_seats_drop(deal));

    bool follows_cpus = slots_follow_cpus(program, deal),
         counts = follows_cpus || policy.counts_slots || policy.per_object;
    for (int i = 0; i < deal->count; i++)
        counts |= deal->seats[i].is_bare;
    if (!policy.rankfile && ((counts && !policy.per_host) || policy.map_by == MAP_BY_SPAN ||
                             (policy.rank_by == RANK_BY_SPAN && deal->count > 1)))
        TRY(shapes_learn(deal));

    bool keeps_to_counts = counts_suffice(program, deal);
    for (struct seat *seat = deal->seats; seat < deal->seats + deal->count; seat++) {
        if (!policy.rankfile)
            seat_size(seat, follows_cpus, keeps_to_counts);
        deal->slots += seat->slots;
        family_add_host(candidates[seat->candidate].name, seat->slots);
        if (options.shows_slots)
            error_report("%s has %lld slots.", candidates[seat->candidate].name,
                         (long long)(seat->slots ? seat->slots : binding_cpu_count()));
    }
    return OK;
}

/* Open MPI goes round only once. It spreads the ranks that have no slot evenly, or all of them if it maps by node. */
static void deal_oversubscribe(struct deal *deal, int ranks)
{
    int64_t extra = ranks - deal->slots;

    for (int i = 0; extra > 0 && i < deal->count; i++)
        deal->seats[i].slots += policy.map_by == MAP_BY_NODE ? ranks : extra / deal->count + (i < extra % deal->count);
}

/* How many ranks in a row a host gets, if they go round the hosts or round all their objects. */
static int seat_streak(const struct seat *seat, bool by_node, bool by_object)
{
    return by_node ? 1 : by_object ? MAX(candidates[seat->candidate].shape.objects, 1) : RANK_LIMIT + 1;
}

static int deal_next(struct deal *deal, int *chosen)
{
    for (int tried = 0; tried < 2 * deal->count;
         tried++, deal->turn = (deal->turn + 1) % deal->count, deal->streak = 0) {
        if (tried == deal->count)
            for (int i = deal->turn = 0; i < deal->count; i++)
                deal->seats[i].taken = 0;

        struct seat *seat = &deal->seats[deal->turn];
        if (!seat->room || seat->taken == MAX(seat->slots, 1))
            continue;
        seat->room--;
        seat->taken++;
        *chosen = deal->turn;
        if (++deal->streak == seat_streak(seat, policy.map_by == MAP_BY_NODE, policy.map_by == MAP_BY_SPAN)) {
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

/* Sorts the ranks' seats by the round in which the ranking reaches them, and then by seat. */
static void seats_rank(const struct deal *deal, int seats[], int count)
{
    int64_t *keys = memory_zeroed((size_t)count, sizeof *keys);
    int *reached = memory_zeroed((size_t)deal->count, sizeof *reached);

    for (int i = 0; i < count; i++) {
        int streak =
            seat_streak(&deal->seats[seats[i]], policy.rank_by == RANK_BY_NODE, policy.rank_by == RANK_BY_SPAN);

        keys[i] = (int64_t)(reached[seats[i]]++ / streak) * deal->count + seats[i];
    }
    qsort(keys, (size_t)count, sizeof *keys, key_compare);
    for (int i = 0; i < count; i++)
        seats[i] = (int)(keys[i] % deal->count);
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
        seats_rank(deal, chosen, count);
    for (int i = 0; i < count; i++)
        chosen[i] = deal->seats[chosen[i]].candidate;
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
    *candidate = deal->seats[entry->position].candidate;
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

/* Blocks of (first node, nodes, ranks on each), up to where the pattern starts to repeat. */
static char *mapping_format(const int nodes[], int ranks)
{
    struct text text = {0};

    text_print(&text, "(vector");
    for (int done = 0; !done || memcmp(nodes, nodes + done, (size_t)(ranks - done) * sizeof *nodes) != 0;) {
        int first = nodes[done], each = 1, length;

        while (done + each < ranks && nodes[done + each] == first)
            each++;
        for (length = each; done + length < ranks && nodes[done + length] == first + length / each;)
            length++;
        text_print(&text, ",(%d,%d,%d)", first, length / each, each);
        done += length / each * each;
    }
    text_print(&text, ")");
    return text.bytes;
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
    placement.mapping = mapping_format(nodes, (int)ranks);
    placement.universe_size = (int)MAX(ranks, slots ? MIN(slots, RANK_LIMIT) : binding_cpu_count());
    placement.own_node = placement.root_node = options.launcher == LAUNCHER_FORK ? 0 : candidates[THIS_MACHINE].node;
    placement.own_name =
        placement.own_node == NO_NODE ? candidates[THIS_MACHINE].name : placement.names[placement.own_node];
    return OK;
}
