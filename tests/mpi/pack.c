/* Packing by the user, natively and in external32.
 * run: 1
 * abis: all
 */
#include "check.h"

#include <complex.h>
#include <stddef.h>

#define EXTERNAL "external32"

struct record {
    char letter;
    double weight;
    short codes[3];
    long total;
};

/* Absolute addresses, if `base` is not NULL. */
static MPI_Datatype record_type(const struct record *base)
{
    MPI_Aint origin, places[] = {offsetof(struct record, letter), offsetof(struct record, weight),
                                 offsetof(struct record, codes), offsetof(struct record, total)};
    MPI_Datatype type;

    MPI_Get_address(base, &origin);
    for (int i = 0; i < COUNT_OF(places); i++)
        places[i] = MPI_Aint_add(origin, places[i]);
    CHECK_EQUAL(MPI_Aint_diff(places[1], places[0]), offsetof(struct record, weight));
    MPI_Type_create_struct(4, (int[]){1, 1, 3, 1}, places, (MPI_Datatype[]){MPI_CHAR, MPI_DOUBLE, MPI_SHORT, MPI_LONG},
                           &type);
    MPI_Type_commit(&type);
    return type;
}

static void test_round_trip(bool external)
{
    enum { COUNT = 100, BYTES = COUNT * sizeof(struct record) };
    static struct record sent[COUNT], got[COUNT];
    static char packed[BYTES];
    MPI_Datatype relative = record_type(NULL), absolute = record_type(got);
    MPI_Count written = 1, read = 1, needed;

    /* Equal padding on both sides, which unpacking must leave alone. */
    memset(sent, 0x55, sizeof sent);
    memset(got, 0x55, sizeof got);
    for (int i = 0; i < COUNT; i++) {
        sent[i].letter = (char)i;
        sent[i].weight = i / 3.0;
        sent[i].codes[0] = sent[i].codes[1] = sent[i].codes[2] = (short)(300 * i);
        sent[i].total = -70000L * i;
    }
    if (external) {
        MPI_Pack_external_size_c(EXTERNAL, COUNT, relative, &needed);
        MPI_Pack_external_c(EXTERNAL, sent, COUNT, relative, packed, BYTES, &written);
        MPI_Unpack_external_c(EXTERNAL, packed, written, &read, MPI_BOTTOM, COUNT, absolute);
    } else {
        MPI_Pack_size_c(COUNT, relative, WORLD, &needed);
        MPI_Pack_c(sent, COUNT, relative, packed, BYTES, &written, WORLD);
        MPI_Unpack_c(packed, written, &read, MPI_BOTTOM, COUNT, absolute, WORLD);
    }
    CHECK_EQUAL(needed, COUNT * (external ? 19 : 23));
    CHECK_EQUAL(written, 1 + needed);
    CHECK_EQUAL(read, written);
    CHECK(memcmp((char *)sent, (char *)got, BYTES) == 0);
    MPI_Type_free(&relative);
    MPI_Type_free(&absolute);
}

/* The value packs into these bytes, and they unpack into `back`. */
static void check_external(const void *value, void *back, MPI_Datatype type, const char *wanted, MPI_Aint length)
{
    char packed[32];
    MPI_Aint position = 0;

    MPI_Pack_external(EXTERNAL, value, 1, type, packed, sizeof packed, &position);
    CHECK_EQUAL(position, length);
    CHECK(memcmp(packed, wanted, length) == 0);
    position = 0;
    MPI_Unpack_external(EXTERNAL, wanted, length, &position, back, 1, type);
}

#define CHECK_EXTERNAL(c_type, value, type, bytes) \
    do { \
        c_type back = 0; \
        check_external(&(c_type){value}, &back, type, bytes, sizeof(bytes) - 1); \
        CHECK(back == (value)); \
    } while (0)

static void test_external_formats(void)
{
    struct {
        short value;
        int index;
    } pair = {0x102, 3}, pair_back = {0};

    CHECK_EXTERNAL(int, 0x01020304, MPI_INT, "\1\2\3\4");
    CHECK_EXTERNAL(long, -2, MPI_LONG, "\xff\xff\xff\xfe");
    CHECK_EXTERNAL(unsigned long, 0xfffffffe, MPI_UNSIGNED_LONG, "\xff\xff\xff\xfe");
    CHECK_EXTERNAL(wchar_t, 0x8001, MPI_WCHAR, "\x80\1");
    CHECK_EXTERNAL(double, -2.5, MPI_DOUBLE, "\xc0\4\0\0\0\0\0\0");
    CHECK_EXTERNAL(float complex, 1 + 2 * I, MPI_C_FLOAT_COMPLEX, "\x3f\x80\0\0\x40\0\0\0");
    CHECK_EXTERNAL(long double, 1.5L + 0x1p-60L, MPI_LONG_DOUBLE, "\x3f\xff\x80\0\0\0\0\0\0\x10\0\0\0\0\0\0");
    check_external(&pair, &pair_back, MPI_SHORT_INT, "\1\2\0\0\0\3", 6);
    CHECK(pair_back.value == pair.value && pair_back.index == pair.index);
}

static void test_errors(void)
{
    int values[4] = {0}, position = 1, bytes;
    char packed[16];
    MPI_Datatype uncommitted;

    MPI_Pack_size(1 << 30, MPI_INT, WORLD, &bytes);
    CHECK_EQUAL(bytes, MPI_UNDEFINED);

    errors_return(true);
    MPI_Type_contiguous(1, MPI_INT, &uncommitted);
    CHECK_CLASS(MPI_Pack(values, 1, uncommitted, packed, sizeof packed, &position, WORLD), MPI_ERR_TYPE);
    CHECK_CLASS(MPI_Pack(values, 4, MPI_INT, packed, sizeof packed, &position, WORLD), MPI_ERR_TRUNCATE);
    CHECK_CLASS(MPI_Unpack(packed, sizeof packed, &position, values, 4, MPI_INT, WORLD), MPI_ERR_TRUNCATE);
    CHECK_CLASS(MPI_Pack(values, 1, MPI_INT, NULL, sizeof packed, &position, WORLD), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Pack(values, 1, MPI_INT, packed, sizeof packed, &position, MPI_COMM_NULL), MPI_ERR_COMM);
    CHECK_EQUAL(position, 1);
    CHECK_CLASS(MPI_Pack(values, 1, MPI_INT, packed, sizeof packed, &(int){-1}, WORLD), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Pack_external_size("native", 1, MPI_INT, &(MPI_Aint){0}), MPI_ERR_UNSUPPORTED_DATAREP);
    MPI_Type_free(&uncommitted);
    errors_return(false);
}

int main(void)
{
    test_open(MPI_THREAD_SINGLE);
    test_round_trip(false);
    test_round_trip(true);
    test_external_formats();
    test_errors();
    return MPI_Finalize();
}
