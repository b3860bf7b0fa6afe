/*     rank N=HOST slot=[PACKAGES:]CPUS[;...] [# comment]
 *
 * HOST is a name, or +nI for the host at position I of the job's list. PACKAGES and CPUS are logical numbers like
 * 0,2-3, or "*". After PACKAGES, CPUs are counted within each. */
#include "cmd/mpiexec/rankfile.h"

#include "base/error.h"
#include "cmd/mpiexec/hostfile.h"
#include "cmd/mpiexec/textfile.h"

#include <strings.h>

struct rankfile rankfile;

/* Cuts one part off a copy of a line's slots. `packages` is NULL if it names none. */
static void part_take(char **rest, const char **packages, const char **cpus)
{
    char *part = strsep(rest, ";"), *first = strsep(&part, ":");

    *packages = part ? first + (*first == 'S' || *first == 's') : NULL;
    *cpus = part ? part : first;
}

static bool numbers_are_good(const char *text)
{
    return !strcmp(text, "*") || ranges_are_good(text);
}

static int slots_check(const char *slots)
{
    const char *packages, *cpus;

    for (char *rest = value_copy(slots); rest;) {
        part_take(&rest, &packages, &cpus);
        if ((packages && !numbers_are_good(packages)) || !numbers_are_good(cpus))
            return FAIL(ERR_ARG, "\"%s\" are no slots. Write cores like 0,2-3, or PACKAGE:CORES like 1:0-3 or 1:*.",
                        slots);
    }
    return OK;
}

/* A single number. */
static bool number_parse(const char *text, int *number)
{
    if (!ranges_are_good(text) || strpbrk(text, ",-"))
        return false;
    *number = ranges_highest(text);
    return true;
}

static int host_parse(const char *text, struct rankfile_entry *entry)
{
    struct host_list list = {0};

    if (!strncasecmp(text, "+n", strlen("+n")) && number_parse(text + strlen("+n"), &entry->position))
        return OK;
    int failure = host_line_parse(text, strlen(text), &list);
    if (!failure)
        entry->host = value_copy(list.hosts->name);
    host_list_clear(&list);
    return failure;
}

static int line_parse(const char *text, size_t length, int number)
{
    struct rankfile_entry entry = {.line = number};
    char line[HOST_LINE_LIMIT + 1], *rest;
    int rank;

    TRY(host_line_tidy(text, length, line));
    const char *word = strtok_r(line, " ", &rest);
    if (!word)
        return OK;
    const char *rank_text = strtok_r(NULL, "=", &rest), *host = strtok_r(NULL, " ", &rest);
    const char *key = strtok_r(NULL, "=", &rest);
    if (strcasecmp(word, "rank") != 0 || !host || !number_parse(rank_text, &rank) ||
        (key && strcasecmp(key, "slot") != 0 && strcasecmp(key, "slots") != 0))
        return FAIL(ERR_ARG, "it is not of the form \"rank 0=HOST slot=0-3\".");
    TRY(host_parse(host, &entry));
    if (key) {
        char *slots = value_copy(rest), *end = slots;

        /* A blank after a comma means nothing, but one between two numbers is a mistake. */
        for (const char *at = rest; *at; at++)
            if (*at != ' ' || (end > slots && !strchr(",;", end[-1]) && !strchr(",; ", at[1])))
                *end++ = *at;
        *end = '\0';
        TRY(slots_check(entry.slots = slots));
    }

    if (!rankfile.entries)
        rankfile.entries = memory_zeroed(RANK_LIMIT, sizeof *rankfile.entries);
    if (rankfile.entries[rank].line)
        return FAIL(ERR_ARG, "rank %d is on line %d too. Keep one.", rank, rankfile.entries[rank].line);
    rankfile.entries[rank] = entry;
    rankfile.count = MAX(rankfile.count, rank + 1);
    return OK;
}

int rankfile_read(void)
{
    const char *text, *line;

    TRY(textfile_share(policy.rankfile, "rankfile", &text));
    struct lines lines = {text, text + strlen(text), 0};
    for (size_t length; lines_next(&lines, &line, &length);)
        if (line_parse(line, length, lines.number))
            return FAIL(ERR_ARG, "%s, line %d: %s", policy.rankfile, lines.number, error_explanation());
    return rankfile.count ? OK : FAIL(ERR_ARG, "%s names no rank. Write \"rank 0=HOST slot=0-3\".", policy.rankfile);
}

static bool cpus_pick(hwloc_const_cpuset_t within, const char *cpus, hwloc_cpuset_t set)
{
    return *cpus == '*' ? !hwloc_bitmap_or(set, set, within) : objects_pick(topology_cpus(), within, cpus, set);
}

int rankfile_bind(int rank, hwloc_cpuset_t set)
{
    const struct rankfile_entry *entry = &rankfile.entries[rank];
    const struct objects *sockets = topology_objects(LEVEL_PACKAGE);
    const char *packages, *cpus;
    bool is_there = true;

    for (char *rest = entry->slots ? value_copy(entry->slots) : NULL; is_there && rest;) {
        part_take(&rest, &packages, &cpus);
        is_there = packages ? ranges_highest(packages) < sockets->count
                            : cpus_pick(hwloc_topology_get_topology_cpuset(topology), cpus, set);
        for (int i = 0; packages && is_there && i < sockets->count; i++)
            if (*packages == '*' || ranges_hold(packages, i))
                is_there = cpus_pick(sockets->sets[i], cpus, set);
    }
    return is_there
               ? OK
               : FAIL(ERR_ARG,
                      "%s, line %d: there is no slot=%s here. The job may use %d %s in %d packages, counted from 0.",
                      policy.rankfile, entry->line, entry->slots, topology_cpus()->count,
                      policy.counts_threads ? "hardware threads" : "cores", sockets->count);
}
