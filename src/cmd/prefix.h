/* Commands find the rest of Godwit from where they themselves are, so a prefix can be moved. */
#pragma once

#include "base/compiler.h"

/* The folder that holds this command's bin/. */
const char *prefix_find(void);

/* Like sprintf, into new memory. */
PRINTF(1, 2) char *text_format(const char *format, ...);
