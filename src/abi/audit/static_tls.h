/* Under an auditor the loader fixes the size of static thread-local storage before it has seen the program's libraries.
 * One that needs much of it, such as jemalloc or ThreadSanitizer, would then fail to load. */
#pragma once

#include <link.h>

/* Takes each library that the program starts with. If they outgrow the room, it starts the program again with more.
 * None of the program's code has run by then. */
void static_tls_provide(const struct link_map *library);
