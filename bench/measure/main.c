/* mpiexec -n N measure CASE [BYTES...]
 *
 * Each line for the driver is "measured", a kind and its fields, between tabs. The case "job" describes the job. */
#include "measure.h"

#include <ctype.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int world_rank, world_size, *sizes, size_count;
MPI_Comm pair;

static char library[MPI_MAX_LIBRARY_VERSION_STRING];
static int node_count;

static void fact_print(const char *kind, const char *text)
{
    printf("measured\t%s\t", kind);
    for (; *text && *text != '\n'; text++)
        putchar(iscntrl((unsigned char)*text) ? ' ' : *text);
    putchar('\n');
}

static void job_describe(void)
{
    char name[MPI_MAX_PROCESSOR_NAME] = "", *names = pages_allocate(world_rank ? 0 : sizeof name * (size_t)world_size);
    glob_t devices;
    int length;

    MPI_Get_processor_name(name, &length);
    MPI_Gather(name, sizeof name, MPI_CHAR, names, sizeof name, MPI_CHAR, 0, WORLD);
    if (world_rank == 0) {
        fact_print("library", library);
        printf("measured\tnodes\t%d\n", node_count);
        for (int rank = 0; rank < world_size; rank++)
            fact_print("host", names + sizeof name * (size_t)rank);
        if (glob("/sys/class/infiniband/*", 0, NULL, &devices) == 0)
            for (size_t i = 0; i < devices.gl_pathc; i++)
                fact_print("device", strrchr(devices.gl_pathv[i], '/') + 1);
        globfree(&devices);
    }
    free(names);
}

/* Once a fabric is open, this setting names the providers that were chosen. */
static void providers_print(void)
{
    MPI_T_cvar_handle handle;
    int index, length;

    if (MPI_T_cvar_get_index("GODWIT_OFI_PROVIDER", &index) != MPI_SUCCESS ||
        MPI_T_cvar_handle_alloc(index, NULL, &handle, &length) != MPI_SUCCESS)
        return;

    char *names = pages_allocate((size_t)length);

    MPI_T_cvar_read(handle, names);
    fact_print("providers", names);
    MPI_T_cvar_handle_free(&handle);
    free(names);
}

static void nodes_survey(void)
{
    MPI_Comm node;
    int leader;

    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Allreduce(&world_rank, &leader, 1, MPI_INT, MPI_MIN, node);
    MPI_Comm_free(&node);

    int leads = leader == world_rank, partner = leader ? leader : world_size;

    MPI_Allreduce(&leads, &node_count, 1, MPI_INT, MPI_SUM, WORLD);
    MPI_Allreduce(MPI_IN_PLACE, &partner, 1, MPI_INT, MPI_MIN, WORLD);
    if (node_count == 1)
        partner = 1;
    MPI_Comm_split(WORLD, world_rank == 0 || world_rank == partner ? 0 : MPI_UNDEFINED, 0, &pair);
}

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        void (*measure)(void);
        bool on_pair;
    } cases[] = {
        {"job", job_describe, false},          {"latency", latency_measure, true},
        {"tags", tags_measure, true},          {"rate", rate_measure, false},
        {"updates", updates_measure, false},   {"overlap", overlap_measure, true},
        {"progress", progress_measure, true},  {"peers", peers_measure, false},
        {"halo", halo_measure, false},         {"collectives", collectives_measure, false},
        {"exchange", exchange_measure, false}, {"memory", memory_measure, false},
        {"fabric", fabric_measure, true},
    };
    static char output[1 << 20];
    int chosen = 0, length;

    pair = MPI_COMM_NULL;
    MPI_Init(&count, &arguments);
    MPI_Comm_rank(WORLD, &world_rank);
    MPI_Comm_size(WORLD, &world_size);
    while (chosen < COUNT_OF(cases) && (count < 2 || strcmp(arguments[1], cases[chosen].name) != 0))
        chosen++;
    if (chosen == COUNT_OF(cases) || (chosen && world_size < 2)) {
        fputs("This program measures one case on two ranks or more. Run godwit-bench, which starts it.\n", stderr);
        MPI_Finalize();
        return 2;
    }
    /* Output would wake the launcher, on a core that is being timed. */
    setvbuf(stdout, output, _IOFBF, sizeof output);
    sizes = pages_allocate(sizeof *sizes * (size_t)count);
    for (int i = 2; i < count; i++)
        sizes[size_count++] = (int)strtol(arguments[i], NULL, 10);
    MPI_Get_library_version(library, &length);

    bool is_godwit = !strncmp(library, "Godwit", strlen("Godwit"));

    if (is_godwit)
        counters_open();
    /* The survey would open the connections that this case counts. */
    if (cases[chosen].measure != peers_measure)
        nodes_survey();
    if (!cases[chosen].on_pair || pair != MPI_COMM_NULL)
        cases[chosen].measure();
    if (world_rank == 0 && is_godwit && cases[chosen].measure == fabric_measure)
        providers_print();
    if (world_rank == 0 && counter_read(OFFLOAD_PASSES) > 0)
        fact_print("offloaded", "yes");
    fflush(stdout);
    if (pair != MPI_COMM_NULL)
        MPI_Comm_free(&pair);
    counters_close();
    free(sizes);
    return MPI_Finalize();
}
