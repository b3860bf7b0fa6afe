#include "others.h"

#include "base/error.h"
#include "base/text.h"
#include "boot/pmi.h"
#include "boot/store.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

static char *mapping_of(int ranks, bool cyclic)
{
    int nodes = (ranks - 1 + NODE_RANKS - 1) / NODE_RANKS;
    struct text text = {0};

    text_print(&text, "(vector,(0,1,1)");
    for (int round = 0; round < (cyclic ? NODE_RANKS : 1); round++)
        text_print(&text, ",(1,%d,%d)", nodes, cyclic ? 1 : NODE_RANKS);
    text_print(&text, ")");
    return text.bytes;
}

/* Every rank seems to have put what rank 0 has. */
static void requests_serve(int socket, const char *mapping, volatile long *requests)
{
    static const char *const replies[][2] = {{"init", "response_to_init"},
                                             {"get_my_kvsname", "my_kvsname kvsname=simulated"},
                                             {"get_appnum", "appnum appnum=0"},
                                             {"get_universe_size", "universe_size"},
                                             {"put", "put_result"},
                                             {"barrier_in", "barrier_out"},
                                             {"finalize", "finalize_ack"}};
    char line[PMI_LINE_LIMIT], command[PMI_KEY_LIMIT], key[PMI_KEY_LIMIT], value[PMI_VALUE_LIMIT];
    struct store store = {0};

    store_put(&store, "PMI_process_mapping", mapping);
    for (FILE *lines = fdopen(socket, "r"); lines && fgets(line, sizeof line, lines);) {
        ++*requests;
        pmi_field(line, "cmd", command, sizeof command);
        if (pmi_field(line, "key", key, sizeof key))
            key[strcspn(key, "-")] = '\0';
        if (pmi_field(line, "value", value, sizeof value))
            store_put(&store, key, value);
        if (!strcmp(command, "get") && store_get(&store, key))
            dprintf(socket, "cmd=get_result value=%s\n", store_get(&store, key));
        else if (!strcmp(command, "get"))
            dprintf(socket, "cmd=get_result rc=-1\n");
        for (size_t i = 0; i < COUNT_OF(replies); i++)
            if (!strcmp(command, replies[i][0]))
                dprintf(socket, "cmd=%s\n", replies[i][1]);
    }
}

static void variable_set(const char *name, int number)
{
    char *text = text_format("%d", number);

    setenv(name, text, true);
    free(text);
}

const volatile long *launcher_start(int ranks, bool cyclic)
{
    long *requests = mmap(NULL, sizeof *requests, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    int ends[2];
    pid_t launcher;

    if (requests == MAP_FAILED || socketpair(AF_UNIX, SOCK_STREAM, 0, ends) || (launcher = fork()) < 0)
        error_fatal("cannot start the stand-in launcher: %s.", strerror(errno));
    if (!launcher) {
        close(ends[0]);
        requests_serve(ends[1], mapping_of(ranks, cyclic), requests);
        _exit(0);
    }
    close(ends[1]);
    variable_set("PMI_FD", ends[0]);
    variable_set("PMI_RANK", 0);
    variable_set("PMI_SIZE", ranks);
    return requests;
}
