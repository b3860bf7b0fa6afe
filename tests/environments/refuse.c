/* `refuse CALL... -- COMMAND...` runs a command with those system calls failing with EPERM, as containers arrange. */
#include <err.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SKIPPED = 77, PIDFD_OPEN = 434, CLOSE_RANGE = 436 };

static unsigned call_number(const char *name)
{
    if (!strcmp(name, "process_vm_readv"))
        return SYS_process_vm_readv;
    if (!strcmp(name, "process_vm_writev"))
        return SYS_process_vm_writev;
    if (!strcmp(name, "membarrier"))
        return SYS_membarrier;
    if (!strcmp(name, "vmsplice"))
        return SYS_vmsplice;
    if (!strcmp(name, "userfaultfd"))
        return SYS_userfaultfd;
    if (!strcmp(name, "pidfd_open"))
        return PIDFD_OPEN;
    if (!strcmp(name, "close_range"))
        return CLOSE_RANGE;
    errx(2, "%s is not a call that this program knows", name);
}

static void refuse(unsigned number)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof filter / sizeof *filter, filter};

    if (prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) || prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &program))
        err(SKIPPED, "cannot install a seccomp filter");
    /* With no filter, none of these calls gives EPERM on zeros. */
    if (syscall(number, 0L, 0L, 0L, 0L, 0L, 0L) != -1 || errno != EPERM)
        errx(1, "the filter lets call %u through", number);
}

int main(int argc, char **argv)
{
    int next = 1;

    while (next < argc && strcmp(argv[next], "--"))
        refuse(call_number(argv[next++]));
    if (++next >= argc)
        errx(2, "usage: refuse CALL... -- COMMAND...");
    execvp(argv[next], &argv[next]);
    err(1, "cannot run %s", argv[next]);
}
