/* Prints the device and the index of the GID that datagrams would use. */
#include "base/error.h"
#include "base/settings.h"
#include "transport/ofi/devices.h"
#include "transport/stream/address.h"

int main(void)
{
    struct addresses own;
    struct devices devices = devices_survey(NULL);

    if (settings_load() != OK || addresses_find_own(&own) != OK)
        return 1;
    devices_choose(&devices);
    printf("%s %d\n", devices.chosen, devices.routable_gid);
    return 0;
}
