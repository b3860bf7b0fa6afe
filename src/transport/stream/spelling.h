/* Writing bytes and names in letters that every launcher lets through. */
#pragma once

#include "base/compiler.h"

/* These two return the end of the text. A name's other letters become plus signs. */
char *spell_bytes(char *to, const void *bytes, size_t count);
char *spell_name(char *to, const char *name);

void unspell_bytes(void *bytes, const char *text, size_t count);
