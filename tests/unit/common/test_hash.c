#include "common/hash.h"
#include "tests/unit/unit.h"

#define ID_COUNT 190 /* Just fits in 256 slots, where runs are longest. */

static unsigned times_found(const struct hash_index *index, uint64_t hash, uint32_t wanted)
{
    struct hash_probe probe = hash_index_probe(index, hash);
    unsigned count = 0;

    for (uint32_t id; hash_index_next(index, &probe, &id);)
        count += id == wanted;
    return count;
}

/* Hashes lie on both sides of zero, so that runs wrap around the table's end. */
static void compare_with_a_plain_array(struct random *random, uint64_t hash_spread)
{
    struct hash_index index = {0};
    uint64_t hashes[ID_COUNT];
    bool present[ID_COUNT] = {false};

    for (uint32_t id = 0; id < ID_COUNT; id++)
        hashes[id] = random_below(random, hash_spread) - hash_spread / 2;

    for (int step = 0; step < 1500; step++) {
        uint32_t chosen = (uint32_t)random_below(random, ID_COUNT);
        uint32_t count = 0;

        if (present[chosen])
            hash_index_remove(&index, hashes[chosen], chosen);
        else
            hash_index_add(&index, hashes[chosen], chosen);
        present[chosen] = !present[chosen];

        for (uint32_t id = 0; id < ID_COUNT; id++) {
            assert_int_equal(times_found(&index, hashes[id], id), present[id]);
            count += present[id];
        }
        assert_int_equal(index.count, count);
    }
    hash_index_fini(&index);
}

static void the_index_agrees_with_a_plain_array(void **state)
{
    struct random random = unit_random();

    (void)state;
    compare_with_a_plain_array(&random, 4);
    compare_with_a_plain_array(&random, 150);
    compare_with_a_plain_array(&random, UINT64_MAX);
}

static void an_empty_index_finds_nothing(void **state)
{
    struct hash_index index = {0};

    (void)state;
    assert_int_equal(times_found(&index, 12345, 0), 0);
    assert_int_equal(hash_index_bytes(&index), 0);
}

/* Hashes are stored and sent, so they may never change. */
static void bytes_hash_as_xxh3(void **state)
{
    (void)state;
    assert_int_equal(hash_bytes((struct span){0}, 0), 0x2d06800538d394c2U);
    assert_int_equal(hash_bytes(span_of_text("abc"), 0), 0x78af5f94892f3950U);
    assert_int_not_equal(hash_bytes(span_of_text("abc"), 1), hash_bytes(span_of_text("abc"), 0));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_index_agrees_with_a_plain_array),
        cmocka_unit_test(an_empty_index_finds_nothing),
        cmocka_unit_test(bytes_hash_as_xxh3),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
