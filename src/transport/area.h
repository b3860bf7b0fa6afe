/* Areas: memory that this process writes once, and that several ranks of its node then read. They come from the pool of
 * its frames' bodies, and take at most three quarters of it. */
#pragma once

#include "base/compiler.h"

/* The length of which a few areas fit at once. It is the same for all of the node, and 0 if they share no memory. */
size_t area_limit(void);

/* NULL if there is no room now. It is free again once each reader, numbered from 0, has released it. */
uint8_t *area_take(size_t bytes, int readers);

/* A name by which the node's other ranks find it. */
uint64_t area_name(const uint8_t *area);
const uint8_t *area_named(uint64_t name);

void area_release(uint64_t name, size_t bytes, int reader);
