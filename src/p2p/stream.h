/* Streams: the data of an accepted offer, cut into frames. */
#pragma once

#include "p2p/link.h"

/* Writes pieces of the link's streams, oldest first, and finishes those that have left. False if some remain. */
bool streams_flush(struct link *link);
