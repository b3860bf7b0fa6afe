#include "abi/audit/bare.h"

#include <fcntl.h>
#include <sys/syscall.h>

char **start_arguments, **start_variables;

/* glibc gives constructors the arguments of main. */
__attribute__((constructor)) static void start_remember(int count, char **arguments, char **variables)
{
    (void)count;
    start_arguments = arguments;
    start_variables = variables;
}

long bare_call(long number, long first, long second, long third, long fourth)
{
#ifdef __x86_64__
    register long r10 __asm__("r10") = fourth;

    __asm__ volatile("syscall" : "+a"(number) : "D"(first), "S"(second), "d"(third), "r"(r10) : "rcx", "r11", "memory");
    return number;
#else /* AArch64 */
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = first, x1 __asm__("x1") = second;
    register long x2 __asm__("x2") = third, x3 __asm__("x3") = fourth;

    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3) : "memory");
    return x0;
#endif
}

int bare_open(const char *path)
{
    return (int)bare_call(SYS_openat, AT_FDCWD, (long)path, O_RDONLY | O_CLOEXEC | O_NONBLOCK, 0);
}

void bare_close(int fd)
{
    bare_call(SYS_close, fd, 0, 0, 0);
}

const char *bare_variable(const char *name)
{
    for (char **variable = start_variables; *variable; variable++) {
        const char *rest = bare_after(*variable, name);

        if (rest && *rest == '=')
            return rest + 1;
    }
    return NULL;
}

size_t bare_length(const char *text)
{
    size_t length = 0;

    while (text[length])
        length++;
    return length;
}

bool bare_equal(const char *text, const char *other)
{
    const char *rest = bare_after(text, other);

    return rest && !*rest;
}

const char *bare_after(const char *text, const char *start)
{
    while (*start)
        if (*text++ != *start++)
            return NULL;
    return text;
}

const char *bare_find(const char *text, const char *part)
{
    const char *rest = NULL;

    while (*text && !rest)
        rest = bare_after(text++, part);
    return rest;
}

const char *bare_base_name(const char *path)
{
    const char *name = path;

    while (*path)
        if (*path++ == '/')
            name = path;
    return name;
}

unsigned long bare_number(const char *text)
{
    const char *hexadecimal = bare_after(text, "0x");
    unsigned long number = 0;

    for (text = hexadecimal ? hexadecimal : text;; text++) {
        int small = *text | ('a' - 'A');

        if (*text >= '0' && *text <= '9')
            number = number * (hexadecimal ? 16 : 10) + (unsigned)(*text - '0');
        else if (hexadecimal && small >= 'a' && small <= 'f')
            number = number * 16 + (unsigned)(small - 'a' + 10);
        else
            return number;
    }
}

bool bare_join(char *joined, size_t room, const char *start, size_t length, const char *rest)
{
    size_t total = length + bare_length(rest);

    for (size_t i = 0; i <= total && total < room; i++)
        joined[i] = *(i < length ? &start[i] : &rest[i - length]);
    return total < room;
}
