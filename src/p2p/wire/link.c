#include "p2p/wire/link.h"

#include "base/memory.h"
#include "boot/boot.h"
#include "p2p/core/events.h"

struct process_table process_table;

int processes_add(int count)
{
    /* Fresh zeroed memory takes no pages until a link is stored in it, unlike memory cleared after a resize. */
    struct link **links = memory_zeroed((size_t)process_table.count + (size_t)count, sizeof(struct link *));
    int first = process_table.count;

    for (int process = 0; process < first; process++)
        if (process_table.links[process])
            links[process] = process_table.links[process];
    free(process_table.links);
    process_table = (struct process_table){links, first + count};
    return first;
}

OUT_OF_LINE struct link *link_open(int process)
{
    struct link *link = NEW(struct link);

    link->process = process;
    link->on_other_node = boot_node(process) != boot_node(job.rank);
    route_open(&link->route, process);
    list_init(&link->controls);
    list_init(&link->backlog);
    list_init(&link->streams);
    list_init(&link->busy);
    list_init(&link->reads);
    list_init(&link->unmatched);
    list_init(&link->burst);
    list_init(&link->throttling);
    list_init(&link->grant.holding);
    stats.connections += process != job.rank;
    if (process != job.rank)
        event_raise(EVENT_CONNECTION, process, link->on_other_node, 0);
    return process_table.links[process] = link;
}
