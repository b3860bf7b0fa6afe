/*
 * Random views, memory layouts, hints and calls, against a model of the file that every rank keeps. Where a view's
 * elements lie is found by packing an array of indices, which shares no code with files. TEST_SEED and TEST_ROUNDS vary
 * it.
 *
 * run: 1
 * run: 2 +threads
 * run: 3 GODWIT_PROGRESS=manual
 * run: 5
 */
#include "../random.h"
#include "files.h"

enum { MOST = 40000, FILE_BYTES = 8 * MOST + 64, UNTOUCHED = 0xee };

static uint64_t common;
static unsigned char model[FILE_BYTES];
static int model_size;

struct element {
    MPI_Datatype type;
    int bytes, stored;
    const char *datarep;
};

/* What the ranks share of a view. */
struct plan {
    uint64_t seed;
    struct element element;
    int displacement;
};

/* Blocks that are dealt at random to the ranks and to nobody. */
static MPI_Datatype dealt(uint64_t *state, int owner, MPI_Datatype base, int *elements)
{
    int lengths[40], starts[40], count = 0, longest = random_below(state, 4) ? 5 : 900, holes = random_below(state, 2);
    MPI_Datatype type;

    *elements = 0;
    for (int blocks = 1 + random_below(state, 40); blocks; blocks--) {
        starts[count] = *elements;
        *elements += lengths[count] = 1 + random_below(state, longest);
        count += random_below(state, size + holes) == owner;
    }
    MPI_Type_indexed(count, lengths, starts, base, &type);
    return type;
}

static MPI_Datatype distributed(uint64_t *state, int owner, MPI_Datatype base, int *elements)
{
    int sizes[2], blocks[2], grid[2] = {1, 1};
    MPI_Datatype type;

    for (int i = 0; i < 2; i++) {
        sizes[i] = 1 + random_below(state, 120);
        blocks[i] = 1 + random_below(state, 6);
    }
    grid[random_below(state, 2)] = size;
    *elements = sizes[0] * sizes[1];
    MPI_Type_create_darray(size, owner, 2, sizes, (int[]){MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_CYCLIC}, blocks, grid,
                           random_below(state, 2) ? MPI_ORDER_C : MPI_ORDER_FORTRAN, base, &type);
    return type;
}

static MPI_Datatype filetype_of(uint64_t state, int owner, MPI_Datatype base, int stored, int *elements)
{
    MPI_Datatype parts = (random_below(&state, 2) ? dealt : distributed)(&state, owner, base, elements), type;

    MPI_Type_create_resized(parts, 0, (MPI_Aint)*elements * stored, &type);
    MPI_Type_commit(&type);
    MPI_Type_free(&parts);
    return type;
}

/* The byte offsets of that rank's elements, in as many whole tiles as the model holds. */
static int offsets_of(const struct plan *plan, int owner, int offsets[MOST])
{
    static int places[MOST];
    int elements, position = 0;
    MPI_Datatype type = filetype_of(plan->seed, owner, MPI_INT, sizeof(int), &elements);

    for (int i = 0; i < MOST; i++)
        places[i] = plan->displacement + i * plan->element.stored;
    MPI_Pack(places, MOST / elements, type, offsets, MOST * sizeof(int), &position, WORLD);
    MPI_Type_free(&type);
    return position / (int)sizeof(int);
}

/* Blocks of `length` elements with a gap of one after each, and then what is left of the count. */
struct memory {
    int length, count;
    MPI_Datatype type;
    unsigned char bytes[2 * 8 * MOST + 16];
};

static void memory_lay(struct memory *memory, struct element element, int count)
{
    MPI_Datatype blocks;
    int length = (int[]){1, 3, 2100, MOST}[random_below(&common, 4)];

    memory->length = length;
    memory->count = count;
    memset(memory->bytes, UNTOUCHED, sizeof memory->bytes);
    MPI_Type_vector(count / length, length, length + 1, element.type, &blocks);
    MPI_Type_create_struct(2, (int[]){1, count % length},
                           (MPI_Aint[]){0, (MPI_Aint)(count / length) * (length + 1) * element.bytes},
                           (MPI_Datatype[]){blocks, element.type}, &memory->type);
    MPI_Type_commit(&memory->type);
    MPI_Type_free(&blocks);
}

/* In external32 only an element's low bytes are stored, the highest first. */
static void element_load(struct memory *memory, struct element element, int index, const unsigned char *stored)
{
    unsigned char *place = memory->bytes + (size_t)(index + index / memory->length) * element.bytes;
    uint64_t value = 0;

    if (element.stored == element.bytes) {
        memcpy(place, stored, element.bytes);
        return;
    }
    for (int i = 0; i < element.stored; i++)
        value = value << 8 | stored[i];
    memcpy(place, &value, sizeof value);
}

/* Returns the elements moved. */
static int move(MPI_File file, bool writing, int call, int first, struct memory *memory)
{
    void *bytes = memory->bytes;
    MPI_Datatype type = memory->type;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Status status;
    int elements;

    if (call == 0 && writing)
        MPI_File_write_at(file, first, bytes, 1, type, &status);
    else if (call == 0)
        MPI_File_read_at(file, first, bytes, 1, type, &status);
    else if (call == 1 && writing)
        MPI_File_iwrite_at(file, first, bytes, 1, type, &request);
    else if (call == 1)
        MPI_File_iread_at(file, first, bytes, 1, type, &request);
    else if (call == 2 && writing)
        MPI_File_iwrite_at_all(file, first, bytes, 1, type, &request);
    else if (call == 2)
        MPI_File_iread_at_all(file, first, bytes, 1, type, &request);
    else if (writing)
        MPI_File_write_at_all(file, first, bytes, 1, type, &status);
    else
        MPI_File_read_at_all(file, first, bytes, 1, type, &status);
    if (request != MPI_REQUEST_NULL)
        MPI_Wait(&request, &status);
    MPI_Get_elements(&status, type, &elements);
    MPI_Type_free(&memory->type);
    return elements;
}

static MPI_File open_with(const struct plan *plan, int amode)
{
    MPI_File file = file_opened("model", amode);
    int elements;
    MPI_Datatype type = filetype_of(plan->seed, rank, plan->element.type, plan->element.stored, &elements);

    MPI_File_set_view(file, plan->displacement, plan->element.type, type, plan->element.datarep, MPI_INFO_NULL);
    MPI_Type_free(&type);
    file_hint(file, "cb_nodes", 1 + random_below(&common, size));
    file_hint(file, "cb_buffer_size", 2000 + random_below(&common, 60000));
    MPI_File_set_atomicity(file, !random_below(&common, 8));
    return file;
}

static int offsets[MOST];
static struct memory memory, wanted;

static void choose_range(const struct plan *plan, int owner, int *first, int *count)
{
    int total = offsets_of(plan, owner, offsets);

    *first = random_below(&common, total / 4 + 1);
    *count = random_below(&common, 8) ? random_below(&common, total - *first + 1) : 0;
}

static void write_round(const struct plan *plan)
{
    MPI_File file = open_with(plan, MPI_MODE_WRONLY | MPI_MODE_CREATE);
    struct element element = plan->element;
    int own_first = 0, first, count;

    if (!random_below(&common, 3)) {
        model_size = random_below(&common, model_size + 1);
        memset(model + model_size, 0, FILE_BYTES - model_size);
        MPI_File_set_size(file, model_size);
    }
    for (int owner = 0; owner < size; owner++) {
        struct memory *laid = owner == rank ? &memory : &wanted;

        choose_range(plan, owner, &first, &count);
        memory_lay(laid, element, count);
        for (int i = 0; i < count; i++) {
            memcpy(model + offsets[first + i], &(uint64_t){random_next(&common)}, element.stored);
            element_load(laid, element, i, model + offsets[first + i]);
        }
        if (count && offsets[first + count - 1] + element.stored > model_size)
            model_size = offsets[first + count - 1] + element.stored;
        if (owner == rank)
            own_first = first;
        else
            MPI_Type_free(&laid->type);
    }
    CHECK_EQUAL(move(file, true, random_below(&common, 5), own_first, &memory), memory.count);
    MPI_File_close(&file);
    file_holds("model", model, model_size);
}

static void read_round(const struct plan *plan)
{
    MPI_File file = open_with(plan, MPI_MODE_RDWR);
    struct element element = plan->element;
    int first = 0, count = 0, there = 0, other_first, other_count;
    MPI_Offset offset;

    /* The file ends with a whole element. */
    model_size += (8 * element.stored + plan->displacement - model_size % element.stored) % element.stored;
    MPI_File_set_size(file, model_size);
    for (int owner = 0; owner < size; owner++)
        choose_range(plan, owner, owner == rank ? &first : &other_first, owner == rank ? &count : &other_count);

    int total = offsets_of(plan, rank, offsets), inside = 0;

    memory_lay(&memory, element, count);
    wanted = memory;
    for (; there < count && offsets[first + there] < model_size; there++)
        element_load(&wanted, element, there, model + offsets[first + there]);
    CHECK_EQUAL(move(file, false, random_below(&common, 5), first, &memory), there);
    CHECK(memcmp(memory.bytes, wanted.bytes, sizeof memory.bytes) == 0);

    while (inside < total && offsets[inside] < model_size)
        inside++;
    MPI_File_seek(file, 0, MPI_SEEK_END);
    MPI_File_get_position(file, &offset);
    CHECK(inside < total ? offset == inside : offset >= inside);
    MPI_File_get_byte_offset(file, first, &offset);
    CHECK(!count || offset == offsets[first]);
    MPI_File_close(&file);
}

int main(void)
{
    test_open(MPI_THREAD_SINGLE);
    folder_enter();

    const struct element elements[] = {{MPI_BYTE, 1, 1, "native"},
                                       {MPI_INT, 4, 4, "internal"},
                                       {MPI_INT64_T, 8, 8, "native"},
                                       {MPI_UNSIGNED_LONG, 8, 4, "external32"}};
    const char *rounds = getenv("TEST_ROUNDS");

    common = random_seed(size);
    for (long round = 0; round < (rounds ? strtol(rounds, NULL, 10) : 120); round++) {
        struct plan plan = {.seed = random_next(&common)};

        plan.element = elements[random_below(&common, COUNT_OF(elements))];
        plan.displacement = random_below(&common, 2) ? 8 : random_below(&common, 40);
        (round % 2 ? read_round : write_round)(&plan);
    }
    if (rank == 0)
        MPI_File_delete("model", MPI_INFO_NULL);
    folder_leave();
    MPI_Finalize();
}
