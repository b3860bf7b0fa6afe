/* Which protocol carries a send. The choice is made when the send comes to the front of its link's backlog, since the
 * link may have been throttled or resumed meanwhile. */
#pragma once

#include "base/settings.h"
#include "p2p/core/request.h"

/* The longest message that is copied into one frame. */
static inline size_t eager_limit(void)
{
    return settings.eager_limit == SETTING_AUTO ? 16 << 10 : (size_t)settings.eager_limit;
}

/* Every standard send that is shorter is eager, on a link that has an allowance. */
extern size_t always_eager_below;

/* After the settings are loaded. */
void protocols_open(void);

send_step *protocol_select(const struct request *send);

/* But for its receiver's budget, the send would go ahead of its receive. */
bool send_could_go_ahead(const struct request *send);
