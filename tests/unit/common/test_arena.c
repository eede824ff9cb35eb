#include <stdalign.h>

#include "common/arena.h"
#include "common/memory.h"
#include "tests/unit/unit.h"

static void assert_filled(struct span bytes, uint8_t value)
{
    for (size_t i = 0; i < bytes.len; i++)
        assert_int_equal(bytes.data[i], value);
}

static void allocations_are_zeroed_aligned_and_apart(void **state)
{
    struct random random = unit_random();
    struct arena arena = arena_with_limit(16 * MIB);
    struct span taken[255];

    (void)state;
    for (size_t i = 0; i < COUNT_OF(taken); i++) {
        size_t len = random_below(&random, i % 10 ? 100 : 40 * KIB);
        void *memory = arena_new(&arena, len, 1);

        assert_non_null(memory);
        assert_int_equal((uintptr_t)memory % alignof(max_align_t), 0);
        taken[i] = span_of(memory, len);
        assert_filled(taken[i], 0);
        memset(memory, (int)i + 1, len);
    }
    for (size_t i = 0; i < COUNT_OF(taken); i++)
        assert_filled(taken[i], (uint8_t)(i + 1));
    arena_fini(&arena);
}

static void the_limit_holds_until_the_arena_is_emptied(void **state)
{
    struct arena arena = arena_with_limit(KIB);

    (void)state;
    assert_null(arena_new(&arena, KIB + 1, 1));
    assert_non_null(arena_new(&arena, KIB, 1));
    assert_null(arena_copy_text(&arena, span_of_text("")));
    arena_fini(&arena);
    assert_string_equal(arena_copy_text(&arena, span_of("text and more", 4)), "text");
    arena_fini(&arena);
}

static void padding_counts_against_the_limit(void **state)
{
    struct arena arena = arena_with_limit(KIB);
    size_t count = 0;

    (void)state;
    while (arena_new(&arena, 1, 1))
        count++;
    assert_int_equal(count, KIB / alignof(max_align_t));
    arena_fini(&arena);
}

static void sizes_that_wrap_are_refused(void **state)
{
    struct arena arena = arena_with_limit(SIZE_MAX);

    (void)state;
    assert_null(arena_new(&arena, SIZE_MAX / 2 + 1, 2));
    assert_null(arena_new(&arena, SIZE_MAX - 3, 1));
    arena_fini(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(allocations_are_zeroed_aligned_and_apart),
        cmocka_unit_test(the_limit_holds_until_the_arena_is_emptied),
        cmocka_unit_test(padding_counts_against_the_limit),
        cmocka_unit_test(sizes_that_wrap_are_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
