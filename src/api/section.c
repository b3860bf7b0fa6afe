#include "api/section.h"

#include "api/entry.h"
#include "api/request.h"
#include "base/memory.h"
#include "datatype/recipe.h"

struct stage {
    struct buffer section, copy;
    bool is_written;
    struct stage *next;
};

/* A request with stages has a kind of its own, which leads to them. */
struct staged_kind {
    struct request_kind kind;
    const struct request_kind *plain;
    struct stage *stages;
};

static int blocks_describe(const struct usage *usage, struct recipe *recipe)
{
    int64_t blocks = usage->count, *lengths = recipe->numbers + 1, *displacements = lengths + blocks;

    for (int64_t i = 0; i < blocks; i++) {
        lengths[i] = numbers_at(usage->counts, i);
        displacements[i] = numbers_at(usage->displacements, i);
        if (usage->types)
            TRY(arg_committed(lengths[i] ? api_type_fromint(usage->types[i]) : MPI_BYTE, &recipe->types[i]));
    }
    return OK;
}

/* A type for the whole usage, with a reference but no handle. NULL if the arguments are wrong. */
static struct datatype *usage_type(const struct usage *usage)
{
    int64_t blocks = usage->counts.values ? usage->count : 0;
    enum combiner combiner = usage->types ? COMBINER_STRUCT : blocks ? COMBINER_INDEXED : COMBINER_CONTIGUOUS;
    struct datatype *type;

    if (!api_is_open() || usage->count <= 0)
        return NULL;

    struct recipe *recipe = recipe_new(combiner, 1 + 2 * blocks, usage->types ? blocks : 1);

    recipe->numbers[0] = usage->count;
    if ((!usage->types && arg_committed(usage->type, &recipe->types[0])) ||
        (blocks && blocks_describe(usage, recipe))) {
        free(recipe);
        return NULL;
    }
    if (datatype_create(recipe, &type))
        return NULL;
    type->object.handles = 0;
    return type;
}

static MPI_Datatype basic_handle(const struct datatype *type)
{
    return type && type->uniform ? abi_datatype_handle(type->uniform->object.id) : MPI_DATATYPE_NULL;
}

MPI_Datatype godwit_basic_type(MPI_Datatype handle)
{
    lock_enter();
    handle = basic_handle(arg_object(&datatype_table, abi_datatype_id(handle)));
    engine_unlock();
    return handle;
}

/* The common case, an array of a predefined type; else NULL. */
static struct datatype *usage_basic(const struct usage *usage)
{
    if (usage->counts.values || usage->count <= 0 || !api_is_open() || !abi_datatype_is_predefined(usage->type))
        return NULL;

    struct datatype *type = &datatype_builtins[abi_datatype_id(usage->type)];

    return type->contiguous ? type : NULL;
}

struct footprint godwit_section_measure(const struct usage *usage)
{
    struct footprint footprint = {.basic = MPI_DATATYPE_NULL};
    const struct datatype *basic = usage_basic(usage);

    if (basic && !__builtin_mul_overflow(usage->count, basic->size, &footprint.bytes))
        return (struct footprint){footprint.bytes, 0, footprint.bytes, usage->type};
    footprint.bytes = 0;
    lock_enter();

    struct datatype *type = usage_type(usage);

    if (type) {
        footprint =
            (struct footprint){type->size, type->true_lb, type->true_lb + type->true_extent, basic_handle(type)};
        datatype_release(type);
    }
    engine_unlock();
    return footprint;
}

static struct datatype *usage_lay_anew(const struct section *section, const struct usage *usage)
{
    struct datatype *type = usage_type(usage), *laid;

    if (!type || datatype_lay(type, section, &laid))
        error_fatal("a datatype was freed during a call that uses it, or nests too deep for an array section.");
    datatype_release(type);
    laid->object.handles = 0;
    return laid;
}

/* Gives a reference. A halo exchange repeats a few shapes, so those of the common case are kept, which are small. */
static struct datatype *usage_lay(const struct section *section, const struct usage *usage)
{
    static SET_APART struct kept {
        struct datatype *laid;
        const struct datatype *basic;
        int64_t count;
        struct section section;
    } kept[16];
    static size_t replaced;
    const struct datatype *basic = usage_basic(usage);
    struct kept *entry = kept;

    if (!basic)
        return usage_lay_anew(section, usage);
    while (entry < kept + COUNT_OF(kept) &&
           !(entry->basic == basic && entry->count == usage->count && section_equals(&entry->section, section)))
        entry++;
    if (entry == kept + COUNT_OF(kept)) {
        entry = &kept[replaced++ % COUNT_OF(kept)];
        if (entry->laid)
            datatype_release(entry->laid);
        *entry = (struct kept){usage_lay_anew(section, usage), basic, usage->count, *section};
    }
    datatype_retain(entry->laid);
    return entry->laid;
}

MPI_Datatype godwit_section_lay(const struct section *section, const struct usage *usage)
{
    lock_enter();

    struct datatype *laid = usage_lay(section, usage);

    laid->object.handles++;
    engine_unlock();
    return abi_datatype_handle(laid->object.id);
}

/* Also what the call is to write, since it may be in place, or write less. */
static void stage_fill(const struct stage *stage)
{
    buffer_copy(stage->copy, stage->section, buffer_bytes(stage->copy));
}

void *godwit_section_stage(struct stage **list, void *base, const struct section *section, const struct usage *usage,
                           bool is_written)
{
    lock_enter();

    struct datatype *laid = usage_lay(section, usage), *type = datatype_unlaid(laid);
    void *copy = memory_resize(NULL, type->true_lb + type->true_extent, 1);

    *list = memory_copy(&(struct stage){{base, 1, laid}, {copy, 1, type}, is_written, *list}, sizeof **list);
    stage_fill(*list);
    engine_unlock();
    return copy;
}

static void stages_write_back(const struct stage *stage)
{
    for (; stage; stage = stage->next)
        if (stage->is_written)
            buffer_copy(stage->section, stage->copy, buffer_bytes(stage->copy));
}

static void stages_free(struct stage *stage)
{
    for (struct stage *next; stage; stage = next) {
        next = stage->next;
        datatype_release(stage->section.type);
        free(stage->copy.base);
        free(stage);
    }
}

static struct staged_kind *staged_kind_of(const struct request *request)
{
    return CONTAINER_OF(request->kind, struct staged_kind, kind);
}

static void staged_finished(struct request *request)
{
    stages_write_back(staged_kind_of(request)->stages);
    request->finished = NULL;
    request_finish(request);
}

static int staged_start(struct request *request)
{
    const struct staged_kind *staged = staged_kind_of(request);

    for (const struct stage *stage = staged->stages; stage; stage = stage->next)
        stage_fill(stage);
    request->finished = staged_finished;
    return staged->plain->start(request);
}

static void staged_release(struct request *request)
{
    struct staged_kind *staged = staged_kind_of(request);

    request->kind = staged->plain;
    if (request->kind->release)
        request->kind->release(request);
    stages_free(staged->stages);
    free(staged);
}

void godwit_section_unstage(struct stage *list, MPI_Request handle)
{
    lock_enter();

    struct request *request = request_of_handle(handle);

    if (!request || request->state == REQUEST_DONE) {
        stages_write_back(list);
        stages_free(list);
    } else {
        struct staged_kind *staged = NEW(struct staged_kind);

        *staged = (struct staged_kind){*request->kind, request->kind, list};
        staged->kind.start = staged_start;
        staged->kind.release = staged_release;
        request->kind = &staged->kind;
        if (request->state == REQUEST_ACTIVE)
            request->finished = staged_finished;
    }
    engine_unlock();
}

int godwit_refuse(int error, const char *explanation, const char *call, MPI_Comm comm, MPI_Win win,
                  const MPI_File *file)
{
    lock_enter();
    error_explain("%s", explanation);
    if (file)
        entry_blame_file(*file, error);
    window_blame(win);
    return entry_raise(error, call, comm);
}
