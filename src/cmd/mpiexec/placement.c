#include "cmd/mpiexec/placement.h"

#include "base/error.h"
#include "base/memory.h"
#include "boot/pmi.h"

struct placement placement;

void placement_add_node(char *name, int *node)
{
    placement.names = memory_resize(placement.names, (size_t)placement.node_count + 2, sizeof *placement.names);
    placement.names[ *node = placement.node_count++] = name;
    placement.names[placement.node_count] = NULL;
}

int placement_fill(void)
{
    for (int i = 0; i < options.program_count; i++)
        placement.ranks += options.programs[i].ranks;

    int *nodes = memory_zeroed((size_t)placement.ranks, sizeof *nodes), rank = 0;
    if (!pmi_mapping_parse(placement.mapping, placement.ranks, nodes)) {
        free(nodes);
        return FAIL(ERR_INTERN, "the mapping %s is malformed.", placement.mapping);
    }
    placement.places = memory_zeroed((size_t)placement.ranks, sizeof *placement.places);
    placement.own_ranks = memory_zeroed((size_t)placement.ranks, sizeof *placement.own_ranks);
    for (struct program *program = options.programs; rank < placement.ranks; program++)
        for (int end = rank + program->ranks; rank < end; rank++) {
            placement.places[rank] = (struct place){program, nodes[rank], .local_rank = NO_RANK};
            if (nodes[rank] != placement.own_node)
                continue;
            program->runs_here = true;
            placement.own_ranks[placement.places[rank].local_rank = placement.own_count++] = rank;
        }
    free(nodes);
    return OK;
}
