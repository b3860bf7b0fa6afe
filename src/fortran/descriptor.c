/* The start of the long way, and between the two kinds of descriptor. */
#include "base/error.h"
#include "fortran/sections.h"

#include <stdarg.h>

#define ROOM_FOR(type) \
    union { \
        type descriptor; \
        ptrdiff_t room[sizeof(type) / sizeof(ptrdiff_t) + 3L * FORTRAN_RANKS]; \
    }

/* gfortran's number for each class of a C descriptor. */
static const int8_t classes[] = {
    [CLASS_INTEGER] = 1, [CLASS_LOGICAL] = 2, [CLASS_REAL] = 3, [CLASS_COMPLEX] = 4, [CLASS_CHARACTER] = 6};
enum { GFORTRAN_DERIVED = 5, GFORTRAN_UNLIMITED = 10 };

#define CALL_READ(call, route) \
    struct call call = {(route)->shape, (route)->entry, {NULL}}; \
    va_list list; \
    va_start(list, route); \
    for (int i = 1; i <= (call).shape->arity; i++) \
        (call).arguments[i] = va_arg(list, void *); \
    va_end(list)

/* This library's code lies between its ELF header and its relocated data. */
static bool is_replaced(procedure *function)
{
    extern __attribute__((visibility("hidden"))) const char header[] __asm__("__ehdr_start");

    return (uintptr_t)function < (uintptr_t)header || (uintptr_t)function > (uintptr_t)call_routes;
}

/* It runs after the constructor of sentinels.c. */
static __attribute__((constructor)) void short_way_open(void)
{
    bool is_closed = sentinels_have_copies;

    for (const struct call_route *route = call_routes; route->shape; route++)
        is_closed |= is_replaced(route->specific) || is_replaced(route->entry);
    kinds_open(is_closed);
}

static struct c_descriptor *to_c(struct c_descriptor *to, const struct gfortran_descriptor *from, bool keeps_kind)
{
    bool is_numeric = from->class >= CLASS_INTEGER && from->class <= CLASS_COMPLEX;
    /* Of a polymorphic array's elements, only the span has the true size. */
    bool is_polymorphic = from->rank && (from->class == GFORTRAN_UNLIMITED ||
                                         (from->class == GFORTRAN_DERIVED && (size_t)from->span > from->element_bytes));

    if (!from->class && from->version)
        error_fatal("this program calls mpi_f08, and another compiler than gfortran built it. Rebuild it with Godwit's "
                    "mpifort.");
    *to = (struct c_descriptor){
        from->base, is_polymorphic ? (size_t)from->span : from->element_bytes, .rank = from->rank,
        .type = (int16_t)(is_numeric && keeps_kind ? gfortran_descriptor_type(from) : CLASS_DERIVED)};
    for (int i = 0; i < from->rank; i++) {
        to->dimensions[i].extent = (ptrdiff_t)((size_t)from->dimensions[i].upper - from->dimensions[i].lower + 1);
        to->dimensions[i].stride = (ptrdiff_t)((size_t)from->dimensions[i].stride * from->span);
    }
    return to;
}

void call_from_gfortran_descriptors(const struct call_route *route, ...)
{
    ROOM_FOR(struct c_descriptor) buffers[MOST_BUFFERS];
    CALL_READ(call, route);

    for (int i = 0, index; i < MOST_BUFFERS && (index = call.shape->roles[i].buffer.index); i++)
        call.arguments[index] = to_c(&buffers[i].descriptor, call.arguments[index], !route->is_foreign);
    call_with_sections(&call);
}

static struct gfortran_descriptor *to_gfortran(struct gfortran_descriptor *to, const struct c_descriptor *from)
{
    size_t class = CLASS_OF(from->type);

    *to = (struct gfortran_descriptor){from->base,
                                       0,
                                       from->element_bytes,
                                       .rank = from->rank,
                                       .class = class < COUNT_OF(classes) ? classes[class] : GFORTRAN_DERIVED,
                                       .span = MAX((ptrdiff_t)from->element_bytes, 1)};
    for (int i = 0; i < from->rank; i++)
        if (from->dimensions[i].stride % to->span)
            to->span = 1;
    for (int i = 0; i < from->rank; i++) {
        to->dimensions[i].stride = from->dimensions[i].stride / to->span;
        to->dimensions[i].lower = 1;
        to->dimensions[i].upper = from->dimensions[i].extent;
        to->offset -= to->dimensions[i].stride;
    }
    return to;
}

void call_from_c_descriptors(const struct call_route *route, ...)
{
    ROOM_FOR(struct gfortran_descriptor) buffers[MOST_BUFFERS];
    CALL_READ(call, route);

    if (!is_replaced(route->specific)) {
        call_with_sections(&call);
        return;
    }
    call.entry = route->specific;
    for (int i = 0, index; i < MOST_BUFFERS && (index = call.shape->roles[i].buffer.index); i++)
        call.arguments[index] = to_gfortran(&buffers[i].descriptor, call.arguments[index]);
    call_make(&call);
}
