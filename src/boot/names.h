/* Published names. Each is a private file in a folder that the user's jobs share, so no server is needed. Its
 * publisher holds a lock on it; one without is stale, and whoever comes by removes it. */
#pragma once

#include <stddef.h>

int name_publish(const char *service, const char *port);
int name_unpublish(const char *service, const char *port);
int name_look_up(const char *service, char *port, size_t capacity);

/* Unpublishes all of this process's. */
void names_withdraw(void);

/* Removes the stale ones. */
void names_sweep(void);
