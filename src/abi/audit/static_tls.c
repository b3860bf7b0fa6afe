/* The room comes out of every thread's stack, so it is raised only in a process that needs it, and by as much. */
#include "abi/audit/static_tls.h"

#include "abi/audit/bare.h"
#include "abi/audit/library_file.h"

#include <linux/limits.h>
#include <sys/syscall.h>

#define TUNABLES "GLIBC_TUNABLES="
#define ROOM_TUNABLE "glibc.rtld.optional_static_tls="

enum { DEFAULT_ROOM = 512, TUNABLES_LIMIT = 4096 };

/* Only x86's linkers mark the libraries whose storage must be static. The auditor's own allowance covers libc. */
static bool needs_static_tls(const struct link_map *library)
{
    bool is_marked = true;

#ifdef __x86_64__
    is_marked = false;
    for (const ElfW(Dyn) *entry = library->l_ld; entry && entry->d_tag; entry++)
        is_marked |= entry->d_tag == DT_FLAGS && entry->d_un.d_val & DF_STATIC_TLS;
#endif
    return is_marked && !bare_equal(bare_base_name(library->l_name), "libc.so.6");
}

static size_t room_granted(const char *tunables)
{
    size_t room = DEFAULT_ROOM;

    while ((tunables = bare_find(tunables, ROOM_TUNABLE)))
        room = bare_number(tunables);
    return room;
}

/* Under valgrind, or as an argument of ld.so, the kernel's idea of the program is another one. */
static bool can_restart(char **variables_end)
{
    const char *preloaded = bare_variable("LD_PRELOAD");
    bool has_loader = false;

    for (const ElfW(auxv_t) *entry = (ElfW(auxv_t) *)(variables_end + 1); entry->a_type != AT_NULL; entry++)
        has_loader |= entry->a_type == AT_BASE && entry->a_un.a_val;
    return has_loader && !(preloaded && bare_find(preloaded, "/vgpreload_core"));
}

/* The last mention of a tunable counts. */
static bool setting_write(char setting[TUNABLES_LIMIT], const char *tunables, size_t room)
{
    char digits[sizeof "18446744073709551615"], *first = &digits[sizeof digits - 1];

    for (*first = '\0'; room; room /= 10)
        *--first = (char)('0' + room % 10);

    const char *parts[] = {TUNABLES, tunables, *tunables ? ":" : "", ROOM_TUNABLE, first};

    *setting = '\0';
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (!bare_join(setting, TUNABLES_LIMIT, setting, bare_length(setting), parts[i]))
            return false;
    return true;
}

static void program_restart(const char *tunables, size_t room)
{
    char setting[TUNABLES_LIMIT], program[PATH_MAX];
    size_t count = 0, kept = 0;

    while (start_variables[count])
        count++;

    /* The link's own name would become the name of the process. */
    long length = bare_call(SYS_readlinkat, 0, (long)"/proc/self/exe", (long)program, sizeof program - 1);
    char *variables[count + 2];

    if (length < 0 || !can_restart(&start_variables[count]) || !setting_write(setting, tunables, room))
        return;
    program[length] = '\0';
    for (size_t i = 0; i < count; i++)
        if (!bare_after(start_variables[i], TUNABLES))
            variables[kept++] = start_variables[i];
    variables[kept++] = setting;
    variables[kept] = NULL;
    bare_call(SYS_execve, (long)program, (long)start_arguments, (long)variables, 0);
}

void static_tls_provide(const struct link_map *library)
{
    static size_t needed;
    struct library_file file;

    if (!needs_static_tls(library) || !library_file_read(library->l_name, &file))
        return;

    const char *tunables = bare_variable("GLIBC_TUNABLES");
    size_t granted = room_granted(tunables ? tunables : "");

    needed += file.tls_bytes;
    if (needed > granted)
        program_restart(tunables ? tunables : "", granted + needed);
}
