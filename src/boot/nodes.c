#include "boot/nodes.h"

#include "base/memory.h"
#include "base/text.h"

#include <string.h>

/* The table is hashed by the old number itself. Those are mostly dense, so they seldom collide and touch few pages. */
int nodes_renumber(int nodes[], int ranks)
{
    struct slot {
        int old, successor; /* of the new number; 0 in a free slot */
    };
    size_t slot_count = 2 * (size_t)ranks + 1;
    struct slot *slots = memory_zeroed(slot_count, sizeof *slots);
    int count = 0;

    for (int rank = 0; rank < ranks; rank++) {
        size_t at = (size_t)nodes[rank] % slot_count;

        while (slots[at].successor && slots[at].old != nodes[rank])
            at = (at + 1) % slot_count;
        if (!slots[at].successor)
            slots[at] = (struct slot){nodes[rank], ++count};
        nodes[rank] = slots[at].successor - 1;
    }
    free(slots);
    return count;
}

/* Blocks of (first node, nodes, ranks on each), up to where the pattern starts to repeat. */
char *nodes_format(const int nodes[], int ranks)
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
