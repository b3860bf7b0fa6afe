#include "transport/ofi/devices.h"

#include "base/settings.h"
#include "base/text.h"
#include "transport/stream/address.h"

#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { GIDS_LOOKED_AT = 16 };

/* Slingshot's devices are in a class of their own, and give no state. */
static bool port_is_active(const char *port)
{
    char line[FILE_LINE_LIMIT];

    return !*file_line(port, "state", "", line) || strstr(line, "ACTIVE");
}

static int routable_gid(const char *port)
{
    char line[FILE_LINE_LIMIT], gid[32], type[32], interface[32];

    for (int index = 0; index < GIDS_LOOKED_AT; index++) {
        sprintf(gid, "gids/%d", index);
        sprintf(type, "gid_attrs/types/%d", index);
        sprintf(interface, "gid_attrs/ndevs/%d", index);
        if (*file_line(port, gid, "0000:0000:0000:0000:0000:ffff:", line) &&
            !strcmp(file_line(port, type, "", line), "RoCE v2") &&
            (!settings.interfaces || interface_is_admitted(file_line(port, interface, "", line))))
            return index;
    }
    return -1;
}

/* On InfiniBand a GID names no interface, so this looks at the adapter's own. */
static bool has_admitted_interface(const char *port)
{
    char *pattern = text_format("%s/../../device/net/*", port), line[FILE_LINE_LIMIT];
    glob_t interfaces = {0};
    bool has = false;

    glob(pattern, 0, NULL, &interfaces);
    for (size_t at = 0; at < interfaces.gl_pathc; at++)
        has |= interface_is_admitted(strrchr(interfaces.gl_pathv[at], '/') + 1) &&
               !strcmp(file_line(interfaces.gl_pathv[at], "dev_port", "", line), "0");
    globfree(&interfaces);
    free(pattern);
    return has;
}

/* libfabric sends datagrams through a device's first port only. */
void devices_choose(struct devices *devices)
{
    static const char folder[] = "/sys/class/infiniband/";
    glob_t ports = {0};

    strcpy(devices->chosen, "none");
    devices->routable_gid = -1;
    glob("/sys/class/infiniband/*/ports/1", 0, NULL, &ports);
    for (size_t at = 0; at < ports.gl_pathc; at++) {
        const char *port = ports.gl_pathv[at], *device = port + strlen(folder);
        int gid = routable_gid(port);

        if (port_is_active(port) && (!settings.interfaces || gid >= 0 || has_admitted_interface(port))) {
            snprintf(devices->chosen, sizeof devices->chosen, "%.*s", (int)strcspn(device, "/"), device);
            devices->routable_gid = gid;
            break;
        }
    }
    globfree(&ports);
}

static void survey_port(const char *path, struct devices *devices, FILE *out)
{
    char name[sizeof devices->port_down], layer[FILE_LINE_LIMIT];
    const char *device = strchr(path + strlen("/sys/class/"), '/') + 1;
    int length = (int)strcspn(device, "/");

    snprintf(name, sizeof name, device[length] ? "%.*s port %s" : "%.*s", length, device, strrchr(path, '/') + 1);

    bool active = port_is_active(path);

    devices->ports++;
    devices->active_ports += active;
    if (!active)
        memcpy(devices->port_down, name, sizeof name);
    if (out)
        fprintf(out, "    %s, %s, %s\n", name, *file_line(path, "link_layer", "", layer) ? layer : "Slingshot",
                active ? "active" : "down");
}

struct devices devices_survey(FILE *out)
{
    struct devices devices = {0};
    glob_t ports = {0};

    glob("/sys/class/{infiniband/*/ports,cxi}/*", GLOB_BRACE, NULL, &ports);
    for (size_t at = 0; at < ports.gl_pathc; at++)
        survey_port(ports.gl_pathv[at], &devices, out);
    globfree(&ports);
    return devices;
}
