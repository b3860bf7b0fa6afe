/* Intel MPI cuts a host into domains, puts them in an order, and gives each rank the next. */
#include "cmd/mpiexec/domains.h"

#include "base/error.h"
#include "cmd/mpiexec/environment.h"
#include "cmd/mpiexec/pinning.h"
#include "cmd/mpiexec/values.h"

#include <ctype.h>

#define DOMAIN "I_MPI_PIN_DOMAIN"
#define LIST "I_MPI_PIN_PROCESSOR_LIST"
#define EXCLUDED "I_MPI_PIN_PROCESSOR_EXCLUDE_LIST"

enum order { ORDER_COMPACT, ORDER_SYSTEM, ORDER_SCATTER, ORDER_SPREAD, ORDER_BUNCH };

struct domains {
    hwloc_cpuset_t *sets;
    int count;
    enum order order;
    const char *source; /* the variable that decides, or NULL */
};

static const char *const orders[] = {"compact", "range platform", "scatter", "spread", "bunch", NULL};

bool domains_are_asked_for(void)
{
    static const char *const names[] = {
        "I_MPI_PIN",           DOMAIN, LIST, EXCLUDED, "I_MPI_PIN_ORDER", "I_MPI_PIN_CELL", "MV2_CPU_MAPPING",
        "MV2_ENABLE_AFFINITY",
    };

    for (int i = 0; !options.ignores_variables && policy_leaves_binding() && i < options.program_count; i++)
        for (size_t j = 0; j < COUNT_OF(names); j++)
            if (environment_value(&options.programs[i], names[j]))
                return true;
    return false;
}

static int value_refuse(const char *name, const char *value, const char *remedy)
{
    return FAIL(ERR_ARG, "cannot bind as %s=%s says. Give it %s.", name, value, remedy);
}

int domains_exclude(void)
{
    const char *list = environment_value(options.programs, EXCLUDED);

    if (!list)
        return OK;
    if (!ranges_are_good(list))
        return value_refuse(EXCLUDED, list, "a list like 0,2,4-7");

    hwloc_cpuset_t cpus = hwloc_bitmap_alloc();
    pinning_pick(list, 0, cpus);
    hwloc_bitmap_andnot(cpus, hwloc_topology_get_topology_cpuset(topology), cpus);
    int failure = hwloc_bitmap_iszero(cpus) ? value_refuse(EXCLUDED, list, "a list that leaves the job a CPU")
                                            : topology_narrow(cpus);
    hwloc_bitmap_free(cpus);
    return failure;
}

static hwloc_cpuset_t domain_add(struct domains *domains)
{
    domains->sets = memory_resize(domains->sets, (size_t)domains->count + 1, sizeof(hwloc_cpuset_t));
    return domains->sets[domains->count++] = hwloc_bitmap_alloc();
}

static void domains_clear(struct domains *domains)
{
    while (domains->count)
        hwloc_bitmap_free(domains->sets[--domains->count]);
    free(domains->sets);
    *domains = (struct domains){0};
}

static void objects_add(struct domains *domains, const struct objects *objects)
{
    for (int i = 0; i < objects->count; i++)
        hwloc_bitmap_copy(domain_add(domains), objects->sets[i]);
}

static int set_compare(const void *first, const void *second, void *order)
{
    hwloc_obj_t a =
        hwloc_get_pu_obj_by_os_index(topology, (unsigned)hwloc_bitmap_first(*(const hwloc_cpuset_t *)first));
    hwloc_obj_t b =
        hwloc_get_pu_obj_by_os_index(topology, (unsigned)hwloc_bitmap_first(*(const hwloc_cpuset_t *)second));

    if (*(enum order *)order == ORDER_SYSTEM)
        return (int)a->os_index - (int)b->os_index;
    if (*(enum order *)order != ORDER_SCATTER)
        return (int)a->logical_index - (int)b->logical_index;
    /* With the lowest level as the highest digit, neighbours in the order are far apart in the machine. */
    for (; a->parent && b->parent && a->sibling_rank == b->sibling_rank; b = b->parent)
        a = a->parent;
    return (int)a->sibling_rank - (int)b->sibling_rank;
}

static void domains_sort(struct domains *domains, enum order order)
{
    if (domains->sets)
        qsort_r(domains->sets, (size_t)domains->count, sizeof(hwloc_cpuset_t), set_compare, &order);
}

/* Domains of `size` cells each, which follow each other in the `layout`. */
static void cells_group(struct domains *domains, const struct objects *objects, int size, enum order layout)
{
    struct domains cells = {0};

    objects_add(&cells, objects);
    domains_sort(&cells, layout);
    size = MAX(MIN(size, cells.count), 1);
    for (int first = 0; first + size <= cells.count; first += size) {
        hwloc_cpuset_t set = domain_add(domains);

        for (int i = first; i < first + size; i++)
            hwloc_bitmap_or(set, set, cells.sets[i]);
    }
    domains_clear(&cells);
}

/* "[MASK,...]", with a hexadecimal digit for four of the system's CPUs. */
static bool masks_add(struct domains *domains, char *rest)
{
    char *end = rest + strlen(rest) - 1;

    if (*end != ']')
        return false;
    for (*end = '\0', rest++; rest;) {
        const char *mask = strsep(&rest, ",");
        hwloc_cpuset_t set = domain_add(domains);

        if (hwloc_bitmap_taskset_sscanf(set, mask) || hwloc_bitmap_weight(set) < 1)
            return false;
        hwloc_bitmap_and(set, set, hwloc_topology_get_topology_cpuset(topology));
    }
    return true;
}

static int domain_parse(struct domains *domains, const struct program *program, const char *text, int ranks)
{
    static const char *const shapes[] = {"",       "",       "",     "node", "socket", "numa", "cache3 cache",
                                         "cache2", "cache1", "core", "",     NULL};
    static const char *const remedy =
        "core, socket, numa, node, cache1, cache2, cache3, masks like [f,f0], or a size (N, omp or auto) and perhaps "
        ":compact, :platform or :scatter";
    const char *threads = environment_value(program, "OMP_NUM_THREADS");
    long thread_count = threads ? strtol(threads, NULL, 10) : 0;
    const char *cell = environment_value(program, "I_MPI_PIN_CELL");
    const struct objects *objects = topology_objects(cell && !strcmp(cell, "core") ? LEVEL_CORE : LEVEL_HWTHREAD);
    char *rest = value_copy(text);

    if (cell && strcmp(cell, "core") != 0 && strcmp(cell, "unit") != 0)
        return value_refuse("I_MPI_PIN_CELL", cell, "core or unit");
    if (*text == '[') {
        domains->order = ORDER_COMPACT;
        return masks_add(domains, rest) ? OK : value_refuse(DOMAIN, text, remedy);
    }

    const char *word = strsep(&rest, ":");
    int shape = keyword_find(word, shapes), layout = rest ? keyword_find(rest, orders) : ORDER_COMPACT, size = 0;
    if (!strcmp(word, "auto") || !strcmp(word, "cell"))
        size = *word == 'c' ? 1 : MAX(objects->count / ranks, 1);
    else if (!strcmp(word, "omp"))
        size = thread_count > 0 ? (int)MIN(thread_count, objects->count) : objects->count;
    else if (isdigit((unsigned char)*word))
        TRY(count_parse(word, "CPUs", DOMAIN, &size));
    if ((shape < 0 && !size) || layout < 0 || layout > ORDER_SCATTER)
        return value_refuse(DOMAIN, text, remedy);
    if (size) {
        cells_group(domains, objects, size, layout);
    } else {
        TRY(topology_require(shape, DOMAIN, &objects));
        objects_add(domains, objects);
    }
    domains_sort(domains, domains->order);
    return OK;
}

static int list_parse(struct domains *domains, const char *text, int ranks)
{
    static const enum level levels[] = {LEVEL_HWTHREAD, LEVEL_CORE, LEVEL_PACKAGE};
    char *rest = value_copy(text), *word = text_begins_with(text, "map=") ? "" : strsep(&rest, ":");
    int kind = *word ? keyword_find(word, (const char *[]){"all", "allcores", "allsockets allsocks", NULL}) : 1;
    int order = !rest                            ? ORDER_COMPACT
                : text_begins_with(rest, "map=") ? keyword_find(rest + strlen("map="), orders)
                                                 : -1;
    const struct objects *objects;

    domains->order = ORDER_COMPACT;
    if (ranges_are_good(text)) {
        for (int i = 0; i < ranks; i++) {
            hwloc_cpuset_t set = domain_add(domains);

            hwloc_bitmap_set(set, (unsigned)ranges_at(text, i));
            hwloc_bitmap_and(set, set, hwloc_topology_get_topology_cpuset(topology));
        }
        return OK;
    }
    if (kind < 0 || order < 0)
        return value_refuse(
            LIST, text, "a list like 0,2,4-7, or all, allcores or allsocks and perhaps :map=bunch, scatter or spread");
    TRY(topology_require(levels[kind], LIST, &objects));
    objects_add(domains, objects);
    domains_sort(domains, domains->order = order);
    return OK;
}

static int mapping_parse(struct domains *domains, const char *text)
{
    domains->order = ORDER_COMPACT;
    for (char *rest = value_copy(text); rest;) {
        const char *entry = strsep(&rest, ":");

        if (!ranges_are_good(entry))
            return value_refuse(domains->source, text, "each rank's CPUs, like 0,1:2-3");
        pinning_pick(entry, 0, domain_add(domains));
    }
    return OK;
}

/* With a source but no domains, nothing is bound. */
static int domains_find(struct domains *domains, const struct program *program, int ranks)
{
    static const char *const switches[] = {"I_MPI_PIN", "MV2_ENABLE_AFFINITY"};
    const char *order = environment_value(program, "I_MPI_PIN_ORDER"), *value;
    int found = order ? keyword_find(order, orders) : ORDER_BUNCH;

    for (size_t i = 0; i < COUNT_OF(switches); i++) {
        bool is_on = true;

        if ((value = environment_value(program, domains->source = switches[i])))
            TRY(truth_parse(value, switches[i], &is_on));
        if (!is_on)
            return OK;
    }
    if (found < 0)
        return value_refuse("I_MPI_PIN_ORDER", order, "compact, range, scatter, spread or bunch");
    domains->order = found;
    if ((value = environment_value(program, domains->source = DOMAIN)))
        return domain_parse(domains, program, value, ranks);
    if ((value = environment_value(program, domains->source = LIST)))
        return list_parse(domains, value, ranks);
    if ((value = environment_value(program, domains->source = "MV2_CPU_MAPPING")))
        return mapping_parse(domains, value);
    domains->source = order || environment_value(program, "I_MPI_PIN_CELL") ? DOMAIN : NULL;
    return domains->source ? domain_parse(domains, program, "auto", ranks) : OK;
}

static hwloc_const_cpuset_t domain_choose(const struct domains *domains, int position, int ranks)
{
    int64_t count = domains->count, packages = topology_objects(LEVEL_PACKAGE)->count, chosen = position;

    if (domains->order == ORDER_SPREAD || (domains->order == ORDER_BUNCH && ranks > count)) {
        chosen = position * count / ranks;
    } else if (domains->order == ORDER_BUNCH && packages && count % packages == 0) {
        int64_t package = position * packages / ranks;

        chosen += package * (count / packages) - (package * ranks + packages - 1) / packages;
    }
    return domains->sets[chosen % count];
}

int domains_bind(struct place *const places[], int count, hwloc_cpuset_t sets[])
{
    struct domains domains = {0};
    bool has_remarked = false;
    int failure = OK;

    for (int i = 0; i < count; i++) {
        if (!i || places[i]->program != places[i - 1]->program) {
            domains_clear(&domains);
            if ((failure = domains_find(&domains, places[i]->program, count)))
                break;
        }
        if (domains.source)
            hwloc_bitmap_zero(sets[i]);
        if (!domains.count)
            continue;
        hwloc_bitmap_copy(sets[i], domain_choose(&domains, i, count));
        if (hwloc_bitmap_iszero(sets[i]) && !has_remarked) {
            error_report("%s names CPUs that the job may not use on %s, so their ranks are not bound.", domains.source,
                         placement.own_name);
            has_remarked = true;
        }
    }
    domains_clear(&domains);
    return failure;
}
