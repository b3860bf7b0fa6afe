/* Meets the other ranks through the boot layer alone, and prints what it learned. */
#include "base/error.h"
#include "boot/boot.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* The longest value, with every character that is allowed. */
static const char *card_of(int rank)
{
    static char card[BOOT_VALUE_LIMIT];

    for (int i = 0; i < BOOT_VALUE_LIMIT - 1; i++)
        card[i] = (char)('!' + (rank + i) % ('~' - ' '));
    for (char *backslash; (backslash = strchr(card, '\\'));)
        *backslash = '/';
    return card;
}

static int cards_exchange(const char *key)
{
    char value[BOOT_VALUE_LIMIT];

    TRY(boot_put(key, card_of(job.rank)));
    TRY(boot_fence());
    for (int rank = 0; rank < job.size; rank++) {
        TRY(boot_get(rank, key, value));
        if (strcmp(value, card_of(rank)) != 0)
            return FAIL(ERR_OTHER, "rank %d's %s reads %s", rank, key, value);
    }
    return OK;
}

static int meet(void)
{
    char value[BOOT_VALUE_LIMIT];

    TRY(boot_open());
    TRY(cards_exchange("card"));
    TRY(cards_exchange("later"));
    if (boot_get(0, "absent", value) == OK)
        return FAIL(ERR_OTHER, "a key that nobody put reads %s", value);
    TRY(boot_settle(NULL, NULL));
    job.has_finalized = true;
    boot_close();
    return OK;
}

int main(int count, char **arguments)
{
    if (count > 1)
        boot_abort((int)strtol(arguments[1], NULL, 10));
    if (meet())
        error_fatal("%s", error_explanation());
    /* This child runs the exit handlers, which must leave the launcher alone. */
    if (!fork())
        return 0;
    wait(NULL);
    printf("rank %d/%d program %d local %d/%d nodes %d:", job.rank, job.size, job.program, job.local_rank,
           job.local_size, job.node_count);
    for (int rank = 0; rank < job.size; rank++)
        printf(" %d", boot_node(rank));
    puts("");
    return 0;
}
