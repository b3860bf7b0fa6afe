/* Prints the cache lines that collectives would move on a simulated server, beside those of flat algorithms. */
#include "../../tests/unit/synthetic_node.h"

#include <inttypes.h>
#include <stdio.h>

int main(void)
{
    static const struct {
        const char *title;
        enum coll_kind kind;
        int64_t bytes;
        const char *flat;
    } cases[] = {{"Barrier", COLL_BARRIER, 0, "barrier:dissemination"},
                 {"All-reduce, 8 B", COLL_ALLREDUCE, 8, "allreduce:doubling"},
                 {"All-reduce, 1 MiB", COLL_ALLREDUCE, 1 << 20, "allreduce:doubling"},
                 {"Broadcast, 1 MiB", COLL_BCAST, 1 << 20, "bcast:binomial"},
                 {"All-gather, 16 KiB", COLL_ALLGATHER, 16 << 10, "allgather:ring"},
                 {"Reduce-scatter, 16 KiB", COLL_REDUCE_SCATTER, 16 << 10, "reduce_scatter:pairwise"},
                 {"All-to-all, 8 B", COLL_ALLTOALL, 8, "alltoall:bruck"}};

    server_open(SERVER_CORES, false);
    puts("| Simulated | Lines between packages | Between L3 caches | Readers of a line | Bytes that a rank copies |\n"
         "|---|--:|--:|--:|--:|");
    for (size_t at = 0; at < COUNT_OF(cases); at++) {
        for (int flat = 0; flat < 2; flat++) {
            struct crossings sum = server_count(cases[at].kind, cases[at].bytes, 0, flat ? cases[at].flat : NULL);

            printf("| %s%s | %" PRId64 " | %" PRId64 " | %d | %" PRId64 " |\n", flat ? "As " : "",
                   flat ? cases[at].flat : cases[at].title, sum.packages, sum.caches, sum.most_readers,
                   sum.most_copied);
        }
    }
    return 0;
}
