#include "server/store/renumbering.h"
#include "tests/unit/unit.h"

#define FUNCTIONS 300

static uint32_t add_frame(struct dictionary *dictionary, uint32_t parent, uint32_t function)
{
    struct location location = {.function = dictionary_add_string(dictionary, span_of(&function, sizeof function))};

    return dictionary_add_node(dictionary, parent, dictionary_add_location(dictionary, location));
}

/* Chains of every length, some of them longer than a block, each below any earlier node. */
static void add_stacks(struct dictionary *dictionary, struct random *random, uint64_t count)
{
    for (; count > 0; count--) {
        uint32_t node = (uint32_t)random_below(random, dictionary_counts(dictionary).nodes + 1);

        for (uint64_t frames = random_below(random, random_below(random, 20) ? 12 : 150); frames > 0; frames--)
            node = add_frame(dictionary, node, (uint32_t)random_below(random, 1 + random_below(random, FUNCTIONS)));
    }
}

/* Two senders define the same stacks, so that the second finds all that it names. Gives the bytes a node. */
static double compare_with_translation(size_t limit_bytes)
{
    struct dictionary *into = dictionary_new();
    struct dictionary *model_into = dictionary_new();
    double bytes_a_node = 0;

    dictionary_set_limit(into, limit_bytes);
    dictionary_set_limit(model_into, limit_bytes);

    for (int sender = 0; sender < 2; sender++) {
        struct random random = unit_random();
        struct dictionary *from = dictionary_new();
        struct renumbering renumbering = {0};
        struct translation model = {0};

        while (dictionary_counts(from).nodes < 80000) {
            struct definition_counts known = dictionary_counts(from);

            add_stacks(from, &random, random_below(&random, 40));
            struct definitions definitions = dictionary_since(from, known);
            renumbering_add(&renumbering, into, &definitions);
            translation_add(&model, model_into, &definitions);
        }

        uint32_t *nodes = memory_new(model.nodes.count, sizeof *nodes);
        for (uint32_t node = 0; node < model.nodes.count; node++)
            nodes[node] = node;
        renumbering_nodes(&renumbering, into, nodes, model.nodes.count);
        assert_memory_equal(nodes, model.nodes.items, model.nodes.count * sizeof *nodes);
        for (uint32_t string = 0; string < model.strings.count; string++)
            assert_int_equal(renumbering_string(&renumbering, string), model.strings.items[string]);
        bytes_a_node = (double)renumbering_bytes(&renumbering) / (double)model.nodes.count;

        free(nodes);
        translation_fini(&model);
        renumbering_fini(&renumbering);
        dictionary_free(from);
    }
    dictionary_free(into);
    dictionary_free(model_into);
    return bytes_a_node;
}

static void it_gives_what_a_plain_table_does_in_a_quarter_of_the_room(void **state)
{
    (void)state;
    assert_true(compare_with_translation(SIZE_MAX) < 1);
}

static void so_it_does_when_the_dictionary_fills_up(void **state)
{
    (void)state;
    compare_with_translation(10 * KIB);
    compare_with_translation(300 * KIB);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_gives_what_a_plain_table_does_in_a_quarter_of_the_room),
        cmocka_unit_test(so_it_does_when_the_dictionary_fills_up),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
