/*
 * Allocation that does not return failure. Whatever input can make large is checked against a budget before it is
 * allocated, so a refusal here means that the host itself is out of memory, and the process aborts.
 */
#pragma once

#include <stddef.h>
#include <stdlib.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#ifndef MIN
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#endif

/* -1, 0 or 1, for qsort(). */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)

/* Zeroed. Release all of these with free(). */
__attribute__((returns_nonnull)) void *memory_new(size_t count, size_t size);
__attribute__((returns_nonnull)) void *memory_resize(void *memory, size_t count, size_t size);
__attribute__((returns_nonnull)) char *memory_copy_text(const char *text);
__attribute__((returns_nonnull, format(printf, 1, 2))) char *memory_format(const char *format, ...);

/* Returns `items` with room for at least `needed` of them. */
__attribute__((returns_nonnull)) void *memory_grow(void *items, size_t *capacity, size_t needed, size_t size);

/* A growable array; all zero is empty. The macros evaluate `array` more than once. */
#define ARRAY(type)                                                                                \
    struct {                                                                                       \
        type *items; /* NOLINT(bugprone-macro-parentheses): a type cannot stand in parentheses. */ \
        size_t count;                                                                              \
        size_t capacity;                                                                           \
    }

#define array_reserve(array, needed)                                                                                  \
    ((needed) > (array)->capacity || !(array)->items                                                                  \
         ? (void)((array)->items = memory_grow((array)->items, &(array)->capacity, (needed), sizeof *(array)->items)) \
         : (void)0)

/* Adds an uninitialised item and gives its address. */
#define array_push(array) (array_reserve(array, (array)->count + 1), &(array)->items[(array)->count++])

/* Lengthens the array to `wanted` items, the new ones zeroed. It never shortens. */
#define array_extend(array, wanted)                                                       \
    do {                                                                                  \
        size_t extended_count = (wanted);                                                 \
        array_reserve(array, extended_count);                                             \
        if (extended_count > (array)->count) {                                            \
            __builtin_memset((array)->items + (array)->count, 0,                          \
                             (extended_count - (array)->count) * sizeof *(array)->items); \
            (array)->count = extended_count;                                              \
        }                                                                                 \
    } while (0)

#define array_sort(array, compare) \
    ((array)->count > 1 ? qsort((array)->items, (array)->count, sizeof *(array)->items, compare) : (void)0)

#define array_bytes(array) ((array)->capacity * sizeof *(array)->items)

#define array_fini(array) (free((array)->items), (array)->items = NULL, (array)->count = (array)->capacity = 0)
