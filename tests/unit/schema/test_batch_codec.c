#include "common/memory.h"
#include "schema/batch_codec.h"
#include "tests/unit/schema/examples.h"
#include "tests/unit/unit.h"

/* Decodes a copy of exactly that size, so that the sanitizer sees any read past its end. NULL if it is malformed. */
static char *meaning_of(struct span payload)
{
    struct batch_decoder *decoder = batch_decoder_new();
    struct receiver *receiver = receiver_new();
    struct arena arena = arena_with_limit(BATCH_ARENA_BYTES);
    uint8_t *copy = memcpy(memory_new(MAX(payload.len, 1), 1), payload.data, payload.len);
    struct error err = {0};
    struct batch batch;
    char *text = NULL;

    if (batch_decode(decoder, span_of(copy, payload.len), &arena, &batch, &err))
        text = receiver_describe(receiver, &batch);
    else
        assert_contains(err.message, "batch ");

    free(copy);
    arena_fini(&arena);
    receiver_free(receiver);
    batch_decoder_free(decoder);
    return text;
}

static struct buffer encode_example(struct random *random)
{
    struct arena arena = arena_with_limit(SIZE_MAX);
    struct batch batch = example_batch(random, &arena);
    struct buffer encoded = {0};

    batch_encode(&batch, &encoded);
    arena_fini(&arena);
    return encoded;
}

static void decoding_undoes_encoding(void **state)
{
    struct random random = unit_random();
    struct receiver *receiver = receiver_new();

    (void)state;
    for (int round = 0; round < 300; round++) {
        struct arena arena = arena_with_limit(SIZE_MAX);
        struct batch batch = example_batch(&random, &arena);
        struct buffer encoded = {0};

        batch_encode(&batch, &encoded);
        char *sent = receiver_describe(receiver, &batch);
        char *received = meaning_of(buffer_span(&encoded));

        assert_non_null(received);
        assert_string_equal(received, sent);
        assert_int_equal(batch_peek_sequence(buffer_span(&encoded)), batch.sequence);

        free(sent);
        free(received);
        buffer_fini(&encoded);
        arena_fini(&arena);
    }
    receiver_free(receiver);
}

static void every_truncation_is_refused(void **state)
{
    struct random random = unit_random();

    (void)state;
    for (int round = 0; round < 10; round++) {
        struct buffer encoded = encode_example(&random);

        for (size_t len = 0; len < encoded.len; len++)
            assert_null(meaning_of(span_of(encoded.data, len)));
        buffer_fini(&encoded);
    }
}

/* The receiver follows every number in what was accepted, and fails the test if one leads nowhere. */
static void corruption_is_refused_or_harmless(void **state)
{
    struct random random = unit_random();
    int accepted = 0;
    int rounds = 3000;

    (void)state;
    for (int round = 0; round < rounds; round++) {
        struct buffer encoded = encode_example(&random);

        for (uint64_t changes = 1 + random_below(&random, 2); changes > 0; changes--)
            encoded.data[random_below(&random, encoded.len)] ^= (uint8_t)(1 << random_below(&random, 8));

        char *text = meaning_of(buffer_span(&encoded));

        accepted += text != NULL;
        free(text);
        buffer_fini(&encoded);
    }
    assert_in_range(accepted, rounds / 20, rounds - rounds / 20);
}

/* The example of docs/protocol.md, up to its section of runs. */
#define EXAMPLE_HEAD                                           \
    "\x01\x01\x80\xc0\x84\x81\xf1\xba\x83\x03\x64\x01\x00\x03" \
    "api"
#define EXAMPLE_TABLES                                                                             \
    "\x01\x22\x02\x00\x02\x02\x04main\x04work\0\0\0\0\0\x01\0\0\0\0\0\0\0\x02\0\0\x00\x01\x00\x02" \
    "\x03\x13\x01\x03"                                                                             \
    "cpu\x0bnanoseconds\0\0"
#define EXAMPLE_RUN "\x01\x01\x80\xad\xe2\x04\x01\0\0\x01\x0a\x02"
#define BYTES(literal) span_of(literal, sizeof(literal) - 1)

static char *meaning_of_example(struct span last_sections, struct span after_parts)
{
    struct buffer payload = {0};

    buffer_put(&payload, BYTES(EXAMPLE_HEAD));
    buffer_put_varint(&payload, BYTES(EXAMPLE_TABLES).len + last_sections.len);
    buffer_put(&payload, BYTES(EXAMPLE_TABLES));
    buffer_put(&payload, last_sections);
    buffer_put(&payload, after_parts);

    char *text = meaning_of(buffer_span(&payload));

    buffer_fini(&payload);
    return text;
}

static void assert_means_the_example(char *text)
{
    assert_non_null(text);
    assert_string_equal(text, "batch 1 from 1704067200000000 by 100\n"
                              "api cpu/nanoseconds/0, period 10000000/1\n"
                              "1704067200001000 x1 +0 (0 0 0 0 0 0 \"work\" \"\" \"\" \"\" \"\")"
                              " (0 0 0 0 0 0 \"main\" \"\" \"\" \"\" \"\")\n");
    free(text);
}

static void the_documented_example_keeps_its_meaning(void **state)
{
    (void)state;
    assert_means_the_example(meaning_of_example(BYTES("\x05\x0c" EXAMPLE_RUN), BYTES("")));
}

static void what_a_newer_sender_adds_is_skipped(void **state)
{
    (void)state;
    assert_means_the_example(meaning_of_example(BYTES("\x05\x0c" EXAMPLE_RUN "\x63\x03new"), BYTES("")));
    assert_means_the_example(meaning_of_example(BYTES("\x05\x0f" EXAMPLE_RUN "new"), BYTES("")));
    assert_means_the_example(meaning_of_example(BYTES("\x05\x0c" EXAMPLE_RUN), BYTES("new")));
}

static void what_cannot_be_skipped_is_refused(void **state)
{
    (void)state;
    /* An unknown sample field, a repeated section, a section out of order, and one that ends early. */
    assert_null(meaning_of_example(BYTES("\x05\x0c\x01\x01\x80\xad\xe2\x04\x01\x10\0\x01\x0a\x02"), BYTES("")));
    assert_null(meaning_of_example(BYTES("\x05\x0c" EXAMPLE_RUN "\x05\x0c" EXAMPLE_RUN), BYTES("")));
    assert_null(meaning_of_example(BYTES("\x02\x01\x00"), BYTES("")));
    assert_null(meaning_of_example(BYTES("\x05\x01\x01"), BYTES("")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(decoding_undoes_encoding),
        cmocka_unit_test(every_truncation_is_refused),
        cmocka_unit_test(corruption_is_refused_or_harmless),
        cmocka_unit_test(the_documented_example_keeps_its_meaning),
        cmocka_unit_test(what_a_newer_sender_adds_is_skipped),
        cmocka_unit_test(what_cannot_be_skipped_is_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
