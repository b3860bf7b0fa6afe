/* Reads a shared library's file, before the loader has committed itself to it or where it keeps a fact private. */
#pragma once

#include "base/compiler.h"

struct library_file {
    char soname[64]; /* empty if it has none */
    size_t tls_bytes;
};

/* False unless the path leads to an ELF file of this word size. */
bool library_file_read(const char *path, struct library_file *file);
