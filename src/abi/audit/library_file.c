#include "abi/audit/library_file.h"

#include "abi/audit/bare.h"

#include <link.h>
#include <sys/syscall.h>

enum { SEGMENT_LIMIT = 32 };

static long bytes_read(int fd, void *into, size_t length, size_t offset)
{
    return bare_call(SYS_pread64, fd, (long)into, (long)length, (long)offset);
}

static void soname_read(int fd, const ElfW(Phdr) segments[], int count, size_t dynamic, struct library_file *file)
{
    ElfW(Dyn) entry = {0};
    size_t strings = 0, soname = 0;
    long length = 0;

    for (; bytes_read(fd, &entry, sizeof entry, dynamic) == sizeof entry && entry.d_tag; dynamic += sizeof entry)
        if (entry.d_tag == DT_STRTAB)
            strings = entry.d_un.d_ptr;
        else if (entry.d_tag == DT_SONAME)
            soname = entry.d_un.d_val;
    for (int i = 0; i < count && soname; i++)
        if (segments[i].p_type == PT_LOAD && strings - segments[i].p_vaddr < segments[i].p_filesz)
            length = bytes_read(fd, file->soname, sizeof file->soname - 1,
                                strings - segments[i].p_vaddr + segments[i].p_offset + soname);
    file->soname[MAX(length, 0)] = '\0';
}

static bool headers_read(int fd, struct library_file *file)
{
    /* The loader's lock lets one thread in at a time, and its stack may be small. */
    static ElfW(Ehdr) header;
    static ElfW(Phdr) segments[SEGMENT_LIMIT];

    if (bytes_read(fd, &header, sizeof header, 0) != sizeof header || !bare_after((char *)header.e_ident, ELFMAG) ||
        header.e_phentsize != sizeof *segments)
        return false;

    long length = bytes_read(fd, segments, MIN(header.e_phnum, SEGMENT_LIMIT) * sizeof *segments, header.e_phoff);
    int count = (int)(length / (long)sizeof *segments);

    for (int i = 0; i < count; i++)
        if (segments[i].p_type == PT_TLS)
            file->tls_bytes = segments[i].p_memsz + segments[i].p_align;
        else if (segments[i].p_type == PT_DYNAMIC)
            soname_read(fd, segments, count, segments[i].p_offset, file);
    return true;
}

bool library_file_read(const char *path, struct library_file *file)
{
    int fd = bare_open(path);

    file->soname[0] = '\0';
    file->tls_bytes = 0;
    if (fd < 0)
        return false;

    bool is_elf = headers_read(fd, file);

    bare_close(fd);
    return is_elf;
}
