/* `stand_in AGREEMENT` takes the place of rank 0 in MPI_Init and offers those terms. It prints rank 1's card. */
#include "boot/boot.h"

#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    char card[BOOT_VALUE_LIMIT];

    if (argc != 2 || boot_open() || boot_put("agreement", argv[1]) || boot_put("rdma", "none") || boot_fence() ||
        boot_get(1, "tcp", card))
        return 2;
    dprintf(STDOUT_FILENO, "%s\n", card);
    pause();
}
