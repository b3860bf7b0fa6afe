#include "transport/ofi/devices.h"

#include <glob.h>
#include <limits.h>
#include <string.h>

enum { LINE_LIMIT = 64, GIDS_LOOKED_AT = 16 };

/* Empty if there is no such file. */
static const char *read_line(char line[LINE_LIMIT], const char *port, const char *name, int index)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, index < 0 ? "%s/%s" : "%s/%s/%d", port, name, index);

    FILE *file = fopen(path, "re");

    if (!file || !fgets(line, LINE_LIMIT, file))
        *line = '\0';
    if (file)
        fclose(file);
    line[strcspn(line, "\n")] = '\0';
    return line;
}

static int routable_gid(const char *port)
{
    static const char ipv4[] = "0000:0000:0000:0000:0000:ffff:";
    char line[LINE_LIMIT];

    for (int index = 0; index < GIDS_LOOKED_AT; index++)
        if (!strncmp(read_line(line, port, "gids", index), ipv4, strlen(ipv4)) &&
            !strcmp(read_line(line, port, "gid_attrs/types", index), "RoCE v2"))
            return index;
    return -1;
}

static void survey_port(const char *path, struct devices *devices, FILE *out)
{
    char name[sizeof devices->port_down], line[LINE_LIMIT], layer[LINE_LIMIT];
    const char *device = strchr(path + strlen("/sys/class/"), '/') + 1;
    int length = (int)strcspn(device, "/");

    snprintf(name, sizeof name, device[length] ? "%.*s port %s" : "%.*s", length, device, strrchr(path, '/') + 1);
    /* Slingshot's devices are in a class of their own, and give no state. */
    bool active = !*read_line(line, path, "state", -1) || strstr(line, "ACTIVE");

    devices->ports++;
    if (!active)
        memcpy(devices->port_down, name, sizeof name);
    else if (!devices->active_ports++)
        devices->routable_gid = routable_gid(path);
    if (out)
        fprintf(out, "    %s, %s, %s\n", name, *read_line(layer, path, "link_layer", -1) ? layer : "Slingshot",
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
