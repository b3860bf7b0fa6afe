#include "transport/ofi/devices.h"

#include "base/text.h"

#include <glob.h>
#include <limits.h>
#include <string.h>

enum { GIDS_LOOKED_AT = 16 };

static int routable_gid(const char *port)
{
    char line[FILE_LINE_LIMIT], gid[32], type[32];

    for (int index = 0; index < GIDS_LOOKED_AT; index++) {
        sprintf(gid, "gids/%d", index);
        sprintf(type, "gid_attrs/types/%d", index);
        if (*file_line(port, gid, "0000:0000:0000:0000:0000:ffff:", line) &&
            !strcmp(file_line(port, type, "", line), "RoCE v2"))
            return index;
    }
    return -1;
}

static void survey_port(const char *path, struct devices *devices, FILE *out)
{
    char name[sizeof devices->port_down], line[FILE_LINE_LIMIT], layer[FILE_LINE_LIMIT];
    const char *device = strchr(path + strlen("/sys/class/"), '/') + 1;
    int length = (int)strcspn(device, "/");

    snprintf(name, sizeof name, device[length] ? "%.*s port %s" : "%.*s", length, device, strrchr(path, '/') + 1);
    /* Slingshot's devices are in a class of their own, and give no state. */
    bool active = !*file_line(path, "state", "", line) || strstr(line, "ACTIVE");

    devices->ports++;
    if (!active)
        memcpy(devices->port_down, name, sizeof name);
    else if (!devices->active_ports++)
        devices->routable_gid = routable_gid(path);
    if (out)
        fprintf(out, "    %s, %s, %s\n", name, *file_line(path, "link_layer", "", layer) ? layer : "Slingshot",
                active ? "active" : "down");
}

struct devices devices_survey(FILE *out)
{
    struct devices devices = {.routable_gid = -1};
    glob_t ports = {0};

    glob("/sys/class/{infiniband/*/ports,cxi}/*", GLOB_BRACE, NULL, &ports);
    for (size_t at = 0; at < ports.gl_pathc; at++)
        survey_port(ports.gl_pathv[at], &devices, out);
    globfree(&ports);
    return devices;
}
