/* Stands in for a stuck rank that has sent as many frames as its argument says, and received none. After ten
 * questions from mpiexec they arrive, and it ends well. */
#include "boot/boot.h"
#include "boot/inquiry.h"

#include <stdlib.h>
#include <sys/socket.h>

int main(int count, char **arguments)
{
    static struct answer answer = {PACKET_ANSWER, .is_stuck = true};

    if (count != 2 || boot_open())
        return 2;
    answer.frames_sent = strtoull(arguments[1], NULL, 10);
    for (int i = 0; i < 10; i++)
        if (recv(inquiry_socket(), &answer.round, sizeof answer.round, 0) <= 0 ||
            send(inquiry_socket(), &answer, answer_bytes(&answer), 0) < 0)
            return 3;
    boot_close();
    return 0;
}
