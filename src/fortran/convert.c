/* Strings, arrays and attributes between Fortran and C. */
#include "fortran/convert.h"

#include <string.h>

_Static_assert(MPI_MAX_LIBRARY_VERSION_STRING <= TEXT_CAPACITY && MPI_MAX_INFO_VAL < TEXT_CAPACITY, "the longest");

void *_Atomic fortran_automatic_buffer = F08_SENTINEL(buffer_automatic);

int *fortran_integers(int *array)
{
    array = sentinel_find(array);
    return IS_SENTINEL(array, unweighted)        ? MPI_UNWEIGHTED
           : IS_SENTINEL(array, weights_empty)   ? MPI_WEIGHTS_EMPTY
           : IS_SENTINEL(array, errcodes_ignore) ? MPI_ERRCODES_IGNORE
                                                 : array;
}

/* Whether C reads the key's attribute through a pointer to an int. */
static bool is_predefined_int(int keyval)
{
    static const int keys[] = {
        MPI_TAG_UB,       MPI_HOST,          MPI_IO,        MPI_WTIME_IS_GLOBAL,  MPI_APPNUM, MPI_UNIVERSE_SIZE,
        MPI_LASTUSEDCODE, MPI_WIN_DISP_UNIT, MPI_WIN_MODEL, MPI_WIN_CREATE_FLAVOR};

    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (keyval == keys[i])
            return true;
    return false;
}

int fortran_keyval(int keyval)
{
#ifdef FORTRAN_FOR_mpich /* whose predefined keys are one higher in Fortran */
    if (keyval > 0 && (is_predefined_int(keyval - 1) || keyval - 1 == MPI_WIN_BASE || keyval - 1 == MPI_WIN_SIZE))
        return keyval - 1;
#endif
    return keyval;
}

MPI_Aint fortran_attribute(int keyval, void *value)
{
    keyval = fortran_keyval(keyval);
    return is_predefined_int(keyval) ? *(int *)value : keyval == MPI_WIN_SIZE ? *(MPI_Aint *)value : (MPI_Aint)value;
}

void fortran_free(void *variable)
{
    void *block;

    memcpy(&block, variable, sizeof block);
    free(block);
}

void fortran_free_rows(char ****variable)
{
    for (char ***row = *variable; row && *row; row++)
        free(*row);
    free(*variable);
}

static size_t trimmed_length(const char *text, size_t length)
{
    while (length && text[length - 1] == ' ')
        length--;
    return length;
}

/* `to` is full of zeros. */
static char *copy_trimmed(char *to, const char *text, size_t length, bool keeps_indent)
{
    size_t start = 0, end = trimmed_length(text, length);

    while (!keeps_indent && start < end && text[start] == ' ')
        start++;
    return memcpy(to, text + start, end - start);
}

char *fortran_text(const char *text, size_t length, bool keeps_indent)
{
    return copy_trimmed(memory_zeroed(length + 1, 1), text, length, keeps_indent);
}

/* The strings follow the pointers, in one block. */
char **fortran_texts(const char *first, size_t length, size_t stride, int count)
{
    if (IS_SENTINEL(sentinel_find(first), argv_null))
        return MPI_ARGV_NULL;
    if (count < 0)
        for (count = 0; trimmed_length(first + count * stride * length, length);)
            count++;

    char **texts = memory_zeroed((size_t)count + 1, sizeof(char *) + length + 1), *room = (char *)(texts + count + 1);

    for (int i = 0; i < count; i++)
        texts[i] = copy_trimmed(room + i * (length + 1), first + i * stride * length, length, false);
    return texts;
}

char ***fortran_text_rows(const char *first, size_t length, int rows)
{
    if (IS_SENTINEL(sentinel_find(first), argvs_null) || rows < 0)
        return MPI_ARGVS_NULL;

    char ***lists = memory_zeroed((size_t)rows + 1, sizeof *lists);

    for (int row = 0; row < rows; row++)
        lists[row] = fortran_texts(first + row * length, length, rows, -1);
    return lists;
}

void fortran_text_out(char *to, size_t length, const char *text)
{
    size_t used = strnlen(text, length);

    memcpy(to, text, used);
    memset(to + used, ' ', length - used);
}

/* No element is wider than a pointer. */
static void *scratch_take(struct scratch *room, MPI_Count count)
{
    room->heap = count > (MPI_Count)COUNT_OF(room->local) ? memory_zeroed(count, sizeof(void *)) : NULL;
    return room->heap ? room->heap : (void *)room->local;
}

#define ARRAY_IN(name, pointer, convert) \
    pointer name(struct scratch *room, const int *from, MPI_Count count) \
    { \
        pointer to = scratch_take(room, count); \
        for (MPI_Count i = 0; i < count; i++) \
            to[i] = convert(from[i]); \
        return to; \
    }

#define REQUEST_IN(number) F2C(Request, number)
ARRAY_IN(fortran_requests_in, MPI_Request *, REQUEST_IN)
ARRAY_IN(fortran_types_in, MPI_Datatype *, PMPI_Type_f2c)
ARRAY_IN(fortran_infos_in, MPI_Info *, PMPI_Info_f2c)
ARRAY_IN(fortran_addresses_in, MPI_Aint *, (MPI_Aint))

void fortran_requests_out(int *to, const MPI_Request *from, MPI_Count count)
{
    for (MPI_Count i = 0; i < count; i++)
        to[i] = C2F(Request, from[i]);
}

void fortran_types_out(int *to, const MPI_Datatype *from, MPI_Count count)
{
    for (MPI_Count i = 0; i < count; i++)
        to[i] = PMPI_Type_c2f(from[i]);
}
