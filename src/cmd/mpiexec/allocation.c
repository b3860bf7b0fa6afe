#include "cmd/mpiexec/allocation.h"

#include "base/error.h"
#include "boot/store.h"
#include "cmd/mpiexec/textfile.h"

#include <ctype.h>
#include <stdio.h>
#include <unistd.h>

#define BLANKS " \t\r\n"

enum { NO_HOST = -1 };

static struct host_list granted, *being_read;
static struct allotment *allotments; /* by position */
static struct store positions;       /* by name; and by short name and a dot, where only one host has that */

static int slurm_read(void)
{
    const char *names = variable_text("SLURM_JOB_NODELIST"), *tasks = variable_text("SLURM_TASKS_PER_NODE");
    const char *cpus = variable_text("SLURM_JOB_CPUS_PER_NODE");

    if (!names)
        return OK;
    if (slurm_names_parse(names, &granted))
        return FAIL(ERR_ARG, "SLURM_JOB_NODELIST: %s", error_explanation());
    /* Inside a step, the tasks are the step's and may cover fewer nodes. */
    if ((tasks && slurm_counts_parse(tasks, &granted)) || (cpus && slurm_counts_parse(cpus, &granted)))
        return OK;
    return FAIL(ERR_ARG, "neither SLURM_TASKS_PER_NODE nor SLURM_JOB_CPUS_PER_NODE has a count for each host of "
                         "SLURM_JOB_NODELIST. Name the hosts with --host.");
}

/* The file has a line for each slot. */
static int node_file_read(const char *name)
{
    return hostfile_read(variable_text(name), &granted)
               ? FAIL(ERR_ARG, "%s: %s Or name the hosts with --host.", name, error_explanation())
               : OK;
}

/* Takes a host and its slots. Grid Engine's queue and processors may follow. */
static int pair_take(char **words)
{
    if (!words[1])
        return FAIL(ERR_ARG, "%s has no number of slots beside it.", words[0]);

    char *line = text_format("%s slots=%s", words[0], words[1]);
    int failure = host_line_parse(line, strlen(line), being_read);

    free(line);
    return failure;
}

static int grid_engine_read(const char *path, struct host_list *list)
{
    being_read = list;
    TRY(textfile_split(path, "PE_HOSTFILE", pair_take));
    return list->count ? OK : FAIL(ERR_ARG, "the PE_HOSTFILE %s names no host. Name the hosts with --host.", path);
}

static int lsf_read(void)
{
    static struct words words;

    if (!variable_text("LSB_MCPU_HOSTS"))
        return node_file_read("LSB_DJOB_HOSTFILE");
    being_read = &granted;
    words_add_each(&words, variable_text("LSB_MCPU_HOSTS"));
    for (size_t i = 0; i < words.count; i += 2)
        if (pair_take(words.list + i))
            return FAIL(ERR_ARG, "LSB_MCPU_HOSTS: %s", error_explanation());
    return OK;
}

/* The command is a constant. Its output lasts until the next call. */
static int flux_ask(const char *command, char **answer)
{
    static char *output;
    static size_t capacity;
    FILE *pipe = popen(command, "re"); /* NOLINT(cert-env33-c) */
    ssize_t length = pipe ? getdelim(&output, &capacity, '\0', pipe) : -1;

    /* The status is lost where SIGCHLD is ignored. */
    if ((pipe && pclose(pipe) > 0) || length <= 0)
        return FAIL(ERR_OTHER, "FLUX_URI is set, but `%s` failed. Name the hosts with --host, or unset it.", command);
    while (length && isspace((unsigned char)output[length - 1]))
        output[--length] = '\0';
    *answer = output;
    return OK;
}

/* A group reads "rank[0-3]/core[0-7],gpu0", and both halves expand as lists of hosts do. */
static int flux_group_take(char *group)
{
    struct host_list ranks = {0}, parts = {0};
    int failure = slurm_names_parse(strsep(&group, "/"), &ranks), cores = 0;

    if (!failure && group)
        failure = slurm_names_parse(group, &parts);
    for (int i = 0; i < parts.count; i++)
        cores += text_begins_with(parts.hosts[i].name, "core");
    for (int i = 0; i < ranks.count && !failure; i++) {
        const char *name = ranks.hosts[i].name;
        long rank = text_begins_with(name, "rank") ? strtol(name + strlen("rank"), NULL, 10) : -1;

        if (rank >= 0 && rank < granted.count)
            granted.hosts[rank].slots = cores;
        else
            failure = FAIL(ERR_OTHER, "%s is not in Flux's hostlist.", name);
    }
    host_list_clear(&ranks);
    host_list_clear(&parts);
    return failure;
}

/* A host's position is its broker's rank. One that Flux does not schedule on is left with no slots. */
static int flux_read(void)
{
    char *answer, *rest;

    /* Another's instance, such as the system's, is no allocation. */
    TRY(flux_ask("flux getattr security.owner", &answer));
    if (strtoul(answer, NULL, 10) != getuid())
        return OK;
    TRY(flux_ask("flux getattr hostlist", &answer));
    if (slurm_names_parse(answer, &granted))
        return FAIL(ERR_OTHER, "Flux's hostlist: %s", error_explanation());
    TRY(flux_ask("flux resource list -s up -n -o {rlist}", &answer));
    for (char *group = strtok_r(answer, BLANKS, &rest); group; group = strtok_r(NULL, BLANKS, &rest))
        if (flux_group_take(group))
            return FAIL(ERR_OTHER, "Flux's resources: %s", error_explanation());
    return OK;
}

/* Sites give Slurm jobs the variables of PBS too. Flux runs inside the others, and hides Slurm's. In a task that it has
 * started, FLUX_URI leads to the instance around the job. */
enum launcher_kind allocation_launcher(void)
{
    if (variable_text("SLURM_JOB_ID"))
        return LAUNCHER_SLURM;
    if (variable_text("FLUX_URI") && !variable_text("FLUX_JOB_ID"))
        return LAUNCHER_FLUX;
    if (variable_text("PBS_NODEFILE"))
        return LAUNCHER_PBS;
    if (variable_text("LSB_MCPU_HOSTS") || variable_text("LSB_DJOB_HOSTFILE"))
        return LAUNCHER_LSF;
    return variable_text("PE_HOSTFILE") ? LAUNCHER_SGE : LAUNCHER_UNSET;
}

static int scheduler_ask(enum launcher_kind kind)
{
    switch (kind) {
    case LAUNCHER_SLURM:
        return slurm_read();
    case LAUNCHER_FLUX:
        return flux_read();
    case LAUNCHER_PBS:
        return node_file_read("PBS_NODEFILE");
    case LAUNCHER_LSF:
        return lsf_read();
    case LAUNCHER_SGE:
        return grid_engine_read(variable_text("PE_HOSTFILE"), &granted);
    default:
        return OK;
    }
}

/* The key is the first `length` bytes of the name in lower case, and the suffix. */
static const char *key_of(const char *name, size_t length, const char *suffix)
{
    static char key[HOST_NAME_LIMIT + 2];

    snprintf(key, sizeof key, "%.*s%s", (int)length, name, suffix);
    for (char *letter = key; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    return key;
}

static int position_get(const char *key)
{
    const char *text = store_get(&positions, key);

    return text ? (int)strtol(text, NULL, 10) : NO_HOST;
}

static void position_put(const char *key, int position)
{
    char text[16];

    snprintf(text, sizeof text, "%d", position);
    store_put(&positions, key, text);
}

static void allotments_index(bool drops_slotless)
{
    int kept = 0;

    allotments = memory_zeroed((size_t)granted.count + 1, sizeof *allotments);
    for (int i = 0; i < granted.count; i++) {
        struct host host = granted.hosts[i];
        int position = position_get(key_of(host.name, strlen(host.name), ""));

        if (position == NO_HOST) {
            allotments[position = i] = (struct allotment){host.name, .position = i};
            position_put(key_of(host.name, strlen(host.name), ""), i);

            const char *short_key = key_of(host.name, strcspn(host.name, "."), ".");

            position_put(short_key, store_get(&positions, short_key) ? NO_HOST : i);
        }
        if (!host.slots && drops_slotless)
            continue;
        allotments[position].slots += MAX(host.slots, 1);
        granted.hosts[kept++] = host;
    }
    granted.count = kept;
}

static int allocation_load(void)
{
    static char *fault;
    static int failure;

    if (!allotments && !failure) {
        failure = scheduler_ask(allocation_launcher());
        if (failure)
            fault = memory_string(error_explanation());
        else
            allotments_index(allocation_launcher() == LAUNCHER_FLUX);
    }
    return failure ? FAIL(failure, "%s", fault) : OK;
}

int allocation_hosts(struct host_list *list)
{
    TRY(allocation_load());
    *list = granted;
    return OK;
}

int allocation_or_hostfile_read(const char *path, struct host_list *list)
{
    bool is_grid_engines = variable_text("PE_HOSTFILE") && !strcmp(path, variable_text("PE_HOSTFILE"));

    return is_grid_engines ? grid_engine_read(path, list) : hostfile_read(path, list);
}

const struct allotment *allocation_find(const char *name)
{
    size_t short_length = strcspn(name, ".");
    int position = allocation_load() ? NO_HOST : position_get(key_of(name, strlen(name), ""));

    if (position == NO_HOST)
        position = position_get(key_of(name, short_length, name[short_length] ? "" : "."));
    return position == NO_HOST ? NULL : &allotments[position];
}
