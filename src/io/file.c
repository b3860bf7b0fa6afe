/* A file's life, and the collective calls that move no data. */
#include "io/file.h"

#include "base/descriptor.h"
#include "base/error.h"
#include "base/memory.h"
#include "comm/create.h"
#include "comm/errhandler.h"
#include "comm/join.h"
#include "io/cache.h"
#include "io/length.h"
#include "io/pointer.h"
#include "io/token.h"
#include "io/worker.h"
#include "p2p/p2p.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* On one node a window should stay in the cache. Across nodes the file system is remote, and likes long accesses. */
enum { NODE_WINDOW = 1 << 20, CLUSTER_WINDOW = 16 << 20, LEAST_WINDOW = 256, MOST_WINDOW = 1 << 30 };
enum { AGGREGATORS_ON_A_NODE = 4 };

struct table file_table;

int file_agree(struct file *file, int error, int64_t same)
{
    struct team *team = &file->comm->team;
    struct {
        int64_t culprit, most, least;
    } all = {error ? team->rank : -1, same, ~same};
    struct {
        int error;
        char text[512];
    } fault = {error, ""};

    if (error)
        snprintf(fault.text, sizeof fault.text, "%s", error_explanation());
    WAIT_UNTIL(!file->accesses);
    coll_allreduce(team, OP_MAX, (struct buffer){&all, 3, datatype_int64});
    if (all.culprit >= 0) {
        coll_broadcast(team, (int)all.culprit, BYTES_OF(fault));
        if (all.culprit == team->rank)
            return FAIL(error, "%s", fault.text);
        return FAIL(fault.error, "on rank %" PRId64 " of the file's group: %s", all.culprit, fault.text);
    }
    if (all.most != ~all.least)
        return FAIL(ERR_NOT_SAME, "the ranks passed different arguments. Pass the same mode, size or offset on all.");
    return OK;
}

/* A hint that is missing or no positive number is ignored. */
static int64_t hinted(const struct info *info, const char *key, int base, int64_t usual)
{
    const char *text = info_get(info, key);
    char *end;

    if (!text)
        return usual;

    int64_t number = strtoll(text, &end, base);

    return number > 0 && !end[strspn(end, " ")] ? number : usual;
}

void file_set_hints(struct file *file, const struct info *info)
{
    struct file_hints *hints = &file->hints;
    int64_t window = hinted(info, "cb_buffer_size", 10, hints->window);
    int64_t aggregators = hinted(info, "cb_nodes", 10, hints->aggregators);

    if (info_truth(info, "collective_buffering"))
        hints->exchange = info_is_true(info, "collective_buffering");
    if (info_truth(info, "sync_on_close"))
        hints->sync_on_close = info_is_true(info, "sync_on_close");
    hints->window = MAX(MIN(window, MOST_WINDOW), LEAST_WINDOW);
    hints->aggregators = MIN(aggregators, file->comm->team.local.size);
    coll_broadcast(&file->comm->team, 0, BYTES_OF(*hints));
}

void file_describe(const struct file *file, struct info *info)
{
    char number[24];

    info_set(info, "collective_buffering", file->hints.exchange ? "true" : "false");
    info_set(info, "sync_on_close", file->hints.sync_on_close ? "true" : "false");
    snprintf(number, sizeof number, "%" PRId64, file->hints.window);
    info_set(info, "cb_buffer_size", number);
    snprintf(number, sizeof number, "%" PRId64, file->hints.aggregators);
    info_set(info, "cb_nodes", number);
}

/* Other libraries choose a driver by these. Any other colon is part of the name. */
static const char *path_of(const char *name)
{
    static const char *const prefixes[] = {
        "ufs:", "nfs:", "lustre:", "gpfs:", "beegfs:", "pvfs2:", "panfs:", "xfs:", "daos:", "quobyte:"};

    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (!strncasecmp(name, prefixes[i], strlen(prefixes[i])))
            return name + strlen(prefixes[i]);
    return name;
}

static int open_patiently(const char *path, int flags, mode_t permissions)
{
    return (int)TEMP_FAILURE_RETRY(AVOIDING_STDIO(open(path, flags | O_CLOEXEC, permissions)));
}

/* Returns an errno. Opening a pipe would wait for its other end, and opening a folder for reading would succeed. */
static int open_descriptor(struct file *file, bool first, mode_t permissions)
{
    unsigned mode = file->mode;
    int flags = !(mode & FILE_WRITE) ? O_RDONLY : mode & FILE_READ ? O_RDWR : O_WRONLY;
    struct stat facts;

    if (mode & FILE_CREATE)
        flags |= O_CREAT | (first && mode & FILE_EXCLUSIVE ? O_EXCL : 0);
    cache_forget_names(file->path);
    if (TEMP_FAILURE_RETRY(stat(file->path, &facts)) == 0 && (S_ISDIR(facts.st_mode) || S_ISFIFO(facts.st_mode)))
        return S_ISDIR(facts.st_mode) ? EISDIR : ESPIPE;
    if (first && mode & FILE_DELETE_ON_CLOSE && (file->folder = open_patiently(".", O_PATH, 0)) < 0 &&
        *file->path != '/')
        return errno;
    file->disk.descriptor = open_patiently(file->path, flags, permissions);
    if (file->disk.descriptor < 0 || TEMP_FAILURE_RETRY(fstat(file->disk.descriptor, &facts)) < 0)
        return errno;
    file->disk.is_regular = S_ISREG(facts.st_mode);
    file->disk.caching = caching_of(file->disk.descriptor);
    return 0;
}

static int open_here(struct file *file, const struct info *info)
{
    mode_t permissions = hinted(info, "file_perm", 8, 0666) & 0777;

    worker_unlock();

    int failure = open_descriptor(file, file->comm->team.rank == 0, permissions);

    worker_relock();
    if (failure)
        return disk_fail(failure, "open", file->name);
    /* Within one node there is one cache, but only the program can say that nobody else has the file open. */
    file->cached =
        file->disk.caching == CACHING_NFS && (team_placement(&file->comm->team) || !(file->mode & FILE_UNIQUE));
    return file->mode & FILE_APPEND ? file_size(file, &file->pointer) : OK;
}

/* Rank 0 goes first, so that it alone creates the file. */
static int open_everywhere(struct file *file, int error, const struct info *info)
{
    bool first = file->comm->team.rank == 0;

    TRY(file_agree(file, error, file->mode));
    TRY(file_agree(file, first ? open_here(file, info) : OK, 0));
    return file_agree(file, first ? OK : open_here(file, info), 0);
}

int file_open(struct comm *comm, int error, const char *name, unsigned mode, const struct info *info,
              struct errhandler *handler, struct file **result)
{
    struct comm *own;

    TRY(comm_dup(comm, &own));

    const struct placement *placement = team_placement(&own->team);
    struct file *file = NEW(struct file);

    own->team.object.handles = 0;
    *file = (struct file){
        .object = {table_add(&file_table, file), .references = 1},
        .comm = own,
        .errhandler = errhandler_retain(handler),
        .name = memory_string(error ? "" : name),
        .folder = -1,
        .mode = mode,
        .disk = {-1, .turn = PTHREAD_MUTEX_INITIALIZER},
        .hints = {true, true, placement ? CLUSTER_WINDOW : NODE_WINDOW,
                  (int64_t)AGGREGATORS_ON_A_NODE * (placement ? placement->node_count : 1)},
        .collectives = LIST_INIT(file->collectives),
    };
    file->path = path_of(file->name);
    own->name = memory_string(basename(file->path));
    view_init(&file->view, 0, datatype_byte, datatype_byte, datarep_find("native"), true);
    error = open_everywhere(file, error, info);
    if (error) {
        file_release(file);
        return error;
    }
    pointer_open(file);
    file_set_hints(file, info);
    file->object.handles = 1;
    own->serves_file = true;
    *result = file;
    return OK;
}

void file_release(struct file *file)
{
    if (--file->object.references)
        return;
    descriptor_close(&file->disk.descriptor);
    descriptor_close(&file->folder);
    table_remove(&file_table, file->object.id);
    view_clear(&file->view);
    errhandler_release(file->errhandler);
    comm_free(file->comm);
    free(file->name);
    free(file);
}

static int delete_in(int folder, const char *name)
{
    worker_unlock();
    cache_forget_names(path_of(name));

    int failure = TEMP_FAILURE_RETRY(unlinkat(folder, path_of(name), 0)) < 0 ? errno : 0;

    worker_relock();
    return failure ? disk_fail(failure, "delete", name) : OK;
}

int file_delete(const char *name)
{
    return delete_in(AT_FDCWD, name);
}

/* Returns an errno. EINVAL comes from a device that has nothing to flush. */
static int flush(int descriptor)
{
    return TEMP_FAILURE_RETRY(fdatasync(descriptor)) < 0 && errno != EINVAL ? errno : 0;
}

static bool is_deleted(int descriptor)
{
    struct stat facts;

    return fstat(descriptor, &facts) == 0 && !facts.st_nlink;
}

/* A write that failed on its way to the disk is reported only by a flush, or on some file systems by closing. */
int file_close(struct file *file)
{
    WAIT_UNTIL(!file->accesses);

    int descriptor = file->disk.descriptor;
    bool flushes = file->is_dirty && file->hints.sync_on_close && !(file->mode & FILE_DELETE_ON_CLOSE);

    file->disk.descriptor = -1;
    worker_unlock();

    int failure = flushes && !is_deleted(descriptor) ? flush(descriptor) : 0;

    if (close(descriptor) < 0 && errno != EINTR && !failure)
        failure = errno;
    worker_relock();

    int error = file_agree(file, failure ? disk_fail(failure, "finish writing", file->name) : OK, 0);

    token_close(file);
    pointer_close(file);
    if (file->split)
        request_abandon(file->split);
    if (file->mode & FILE_DELETE_ON_CLOSE) {
        int undeleted = file->comm->team.rank == 0 ? delete_in(file->folder, file->name) : OK;

        /* The program may have deleted it already, as one does with a scratch file. */
        error = file_agree(file, undeleted && undeleted != ERR_NO_SUCH_FILE ? undeleted : error, 0);
    }
    file->object.handles = 0;
    comm_leave_jobs(file->comm);
    return error;
}

int file_size(struct file *file, int64_t *size)
{
    worker_unlock();

    int64_t found = length_get(&file->disk, 0);

    worker_relock();
    if (found < 0)
        return disk_fail(errno, "find the size of", file->name);
    *size = found;
    return OK;
}

int file_resize(struct file *file, int error, int64_t size, bool reserve)
{
    int failure = 0;

    TRY(file_agree(file, error, size));
    if (file->comm->team.rank == 0) {
        worker_unlock();
        failure = reserve ? length_reserve(&file->disk, size) : length_set(&file->disk, size);
        worker_relock();
        file->is_dirty = true;
    }
    return file_agree(file, failure ? disk_fail(failure, "set the size of", file->name) : OK, 0);
}

/* A rank may hold what it wrote for others, so none returns before all have flushed. */
int file_sync(struct file *file)
{
    WAIT_UNTIL(!file->accesses);
    file->is_dirty = false;
    worker_unlock();

    int failure = file->mode & FILE_WRITE ? flush(file->disk.descriptor) : 0;

    worker_relock();
    TRY(file_agree(file, failure ? disk_fail(failure, "flush", file->name) : OK, 0));
    if (file->disk.caching == CACHING_LOOSE) {
        worker_unlock();
        cache_forget_data(&file->disk);
        worker_relock();
    }
    return OK;
}

int file_set_atomic(struct file *file, bool atomic)
{
    TRY(file_agree(file, OK, atomic));
    file->atomic = atomic;
    if (atomic && file->mode & FILE_WRITE)
        token_open_if_needed(file);
    return OK;
}

int file_set_view(struct file *file, int error, struct view *view)
{
    int agreed = file_agree(file, error, 0);

    if (agreed) {
        if (!error)
            view_clear(view);
        return agreed;
    }

    int64_t shared = pointer_restart(file), position;

    if (view->displacement < 0)
        view->displacement =
            view_position(&file->view, shared, 0, &position) ? OFFSET_LIMIT : view_offset(&file->view, position);
    view_clear(&file->view);
    file->view = *view;
    file->pointer = 0;
    return OK;
}
