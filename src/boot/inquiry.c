#include "boot/inquiry.h"

#include "base/descriptor.h"
#include "boot/launcher.h"

#include <sys/socket.h>
#include <unistd.h>

void pairs_add(struct pair pairs[BUSIEST_PAIRS], struct pair pair)
{
    for (int i = 0; i < BUSIEST_PAIRS; i++)
        if (pair.bytes > pairs[i].bytes || (pair.bytes == pairs[i].bytes && pair.messages > pairs[i].messages)) {
            struct pair displaced = pairs[i];

            pairs[i] = pair;
            pair = displaced;
        }
}

int inquiry_socket(void)
{
    static bool has_tried;
    static int own_end = -1;
    int ends[2];

    if (has_tried || AVOIDING_STDIO(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends)))
        return own_end;
    has_tried = true;
    if (pmi_hand_over(ends[1]))
        own_end = ends[0];
    else
        close(ends[0]);
    close(ends[1]);
    return own_end;
}
