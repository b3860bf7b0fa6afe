#include "boot/names.h"

#include "base/descriptor.h"
#include "base/error.h"
#include "base/hash.h"
#include "base/list.h"
#include "base/memory.h"
#include "base/settings.h"
#include "boot/boot.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define FILE_PREFIX ".godwit-name-"

struct publication {
    struct list node;
    int file;
    char path[PATH_MAX];
};

static struct list publications = LIST_INIT(publications);

static const char *folder(void)
{
    const char *home = getenv("HOME");

    return settings.name_folder ? settings.name_folder : home ? home : ".";
}

static void path_write(const char *service, char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, "%s/" FILE_PREFIX "%016" PRIx64, folder(), hash_text(service));
}

/* The lock belongs to the open file, so it holds against this process too. */
static bool file_lock(int file)
{
    return TEMP_FAILURE_RETRY(fcntl(file, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK})) == 0;
}

/* If not, its path may by now be a newer file's. */
static bool file_is_linked(int file)
{
    struct stat status;

    return fstat(file, &status) == 0 && status.st_nlink > 0;
}

static void remove_if_stale(int parent, const char *name)
{
    int file = AVOIDING_STDIO(openat(parent, name, O_RDWR | O_CLOEXEC | O_NOFOLLOW));

    if (file < 0)
        return;
    if (file_lock(file) && file_is_linked(file))
        unlinkat(parent, name, 0);
    close(file);
}

void names_sweep(void)
{
    DIR *entries = opendir(folder());

    if (!entries)
        return;
    for (const struct dirent *entry; (entry = readdir(entries));)
        if (!strncmp(entry->d_name, FILE_PREFIX, strlen(FILE_PREFIX)))
            remove_if_stale(dirfd(entries), entry->d_name);
    closedir(entries);
}

/* Gives the name's path, with no stale file there. A job sweeps the whole folder only once: its ranks may each have a
 * name. */
static void path_prepare(const char *service, char path[PATH_MAX])
{
    static bool has_swept;

    if (job.rank == 0 && !has_swept)
        names_sweep();
    has_swept = true;
    path_write(service, path);
    remove_if_stale(AT_FDCWD, path);
}

/* The file is whole and locked before it gets its name. */
int name_publish(const char *service, const char *port)
{
    struct publication publication;
    char draft[PATH_MAX];

    path_prepare(service, publication.path);
    snprintf(draft, sizeof draft, "%s/.godwit-draft-XXXXXX", folder());

    int file = publication.file = AVOIDING_STDIO(mkostemp(draft, O_CLOEXEC));
    bool made = file >= 0 && file_lock(file) && dprintf(file, "%s", port) >= 0 &&
                TEMP_FAILURE_RETRY(fdatasync(file)) == 0 && TEMP_FAILURE_RETRY(link(draft, publication.path)) == 0;
    int cause = errno;

    if (file >= 0)
        unlink(draft);
    if (made) {
        list_append(&publications, &((struct publication *)memory_copy(&publication, sizeof publication))->node);
        return OK;
    }
    descriptor_close(&file);
    if (cause == EEXIST)
        return FAIL(ERR_SERVICE, "\"%s\" is already published, perhaps by another job. Choose another name.", service);
    return FAIL(
        ERR_SERVICE,
        "cannot publish a name in %s: %s. Set GODWIT_NAME_FOLDER to a folder where you can write and lock files.",
        folder(), strerror(cause));
}

int name_look_up(const char *service, char *port, size_t capacity)
{
    char path[PATH_MAX];

    path_prepare(service, path);

    int file = (int)TEMP_FAILURE_RETRY(open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW));
    ssize_t length = file < 0 ? -1 : TEMP_FAILURE_RETRY(read(file, port, capacity - 1));

    descriptor_close(&file);
    if (length < 0)
        return FAIL(ERR_NAME,
                    "\"%s\" is not published in %s. Publish it first, and give all hosts one GODWIT_NAME_FOLDER.",
                    service, folder());
    port[length] = '\0';
    return OK;
}

/* All, if `path` is NULL. */
static void publications_end(const char *path)
{
    LIST_EACH (node, &publications) {
        struct publication *publication = CONTAINER_OF(node, struct publication, node);

        if (path && strcmp(path, publication->path) != 0)
            continue;
        if (file_is_linked(publication->file))
            unlink(publication->path);
        close(publication->file);
        list_remove(node);
        free(publication);
    }
}

int name_unpublish(const char *service, const char *port)
{
    char published[PATH_MAX], path[PATH_MAX];

    if (name_look_up(service, published, sizeof published) || strcmp(published, port) != 0)
        return FAIL(ERR_SERVICE, "\"%s\" is not published with that port. Pass what MPI_Publish_name was given.",
                    service);
    path_write(service, path);
    unlink(path);
    publications_end(path);
    return OK;
}

void names_withdraw(void)
{
    publications_end(NULL);
}
