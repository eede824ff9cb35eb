#include "tests/unit/elf_sample.h"

#include "collector/code/image.h"
#include "collector/code/kernel.h"
#include "common/memory.h"

/* Where a small position-independent program has its code. */
#define CODE_START 0x1000
#define CODE_END 0x1500

static struct image *image_of(struct elf_file *file)
{
    return image_new(file, "/absent/program", (struct elf_debug_dirs){0});
}

/* Asks about all of its code, and gives the number of addresses that have a rule. */
static size_t explore(struct elf_file *file)
{
    struct image_function function;
    size_t rules = 0;

    if (!file)
        return 0;

    struct image *image = image_of(file);
    for (uint64_t address = CODE_START; address < CODE_END; address += 13) {
        rules += image_rule_at(image, address) != NULL;
        if (image_function_at(image, address, &function))
            assert_true(function.start <= address);
    }
    image_free(image);
    return rules;
}

static void functions_are_found_without_symbols_or_sections(void **state)
{
    struct buffer bytes = elf_sample_bytes(WORKLOAD("shares"));
    struct image *whole = image_of(elf_sample_open(buffer_span(&bytes)));
    struct image_function named, unnamed;
    size_t compared = 0;

    (void)state;
    memset(bytes.data + offsetof(Elf64_Ehdr, e_shoff), 0, sizeof(Elf64_Off));
    memset(bytes.data + offsetof(Elf64_Ehdr, e_shnum), 0, 2 * sizeof(Elf64_Half));
    struct image *bare = image_of(elf_sample_open(buffer_span(&bytes)));

    for (uint64_t address = CODE_START; address < CODE_END; address++) {
        if (!image_function_at(whole, address, &named) || !span_starts_with(named.name, "burn_"))
            continue;
        assert_true(image_function_at(bare, address, &unnamed));
        assert_int_equal(unnamed.name.len, 0);
        assert_int_equal(unnamed.start, named.start);
        assert_int_equal(image_rule_at(bare, address)->cfa.offset, image_rule_at(whole, address)->cfa.offset);
        compared++;
    }
    assert_true(compared > 100);

    image_free(whole);
    image_free(bare);
    buffer_fini(&bytes);
}

static void unloaded_tables_come_back(void **state)
{
    struct error err;
    struct image *image = image_of(elf_file_open(WORKLOAD("shares"), &err));
    uint64_t entry = elf_file_headers(image_file(image))->entry;
    struct image_function function;

    (void)state;
    for (int round = 0; round < 2; round++) {
        assert_int_equal(image_loaded_bytes(image), 0);
        assert_true(image_rule_at(image, entry)->is_outermost);
        assert_true(image_function_at(image, entry, &function) && span_is(function.name, "_start"));
        assert_true(image_loaded_bytes(image) > 0);
        image_unload(image);
    }
    image_free(image);
}

static void the_cache_of_rules_is_bounded(void **state)
{
    struct error err;
    struct image *image = image_of(elf_file_open(WORKLOAD("shares_static"), &err));
    const struct elf_section *text = elf_file_section(image_file(image), ".text");
    size_t rules = 0;

    (void)state;
    for (uint64_t offset = 0; offset < text->size; offset += 8) {
        rules += image_rule_at(image, text->address + offset) != NULL;
        assert_true(image_loaded_bytes(image) < MIB);
    }
    assert_true(rules > 40000);
    image_free(image);
}

static void damage_section(const char *path, const char *name, int rounds, struct random *random)
{
    struct buffer bytes = elf_sample_bytes(path);
    struct elf_file *file = elf_sample_open(buffer_span(&bytes));
    struct elf_section section =
        name ? *elf_file_section(file, name) : (struct elf_section){.offset = bytes.len - 2560, .size = 2560};
    size_t intact_rules = explore(file);
    int harmed = 0;

    for (int round = 0; round < rounds; round++)
        harmed += explore(elf_sample_damage(buffer_span(&bytes), section.offset, section.size, random)) != intact_rules;
    assert_true(harmed > 0);
    buffer_fini(&bytes);
}

static void damaged_call_frame_information_is_survived(void **state)
{
    struct random random = unit_random();

    (void)state;
    damage_section(WORKLOAD("shares"), ".eh_frame", 1500, &random);
    damage_section(WORKLOAD("shares_debug_frame"), ".debug_frame", 500, &random);
    /* The section headers. */
    damage_section(WORKLOAD("shares_debug_frame"), NULL, 1000, &random);
}

static void assert_kernel_name(struct kernel *kernel, uint64_t offset, const char *name)
{
    struct image_function function;
    bool is_found = kernel_function_at(kernel, 0xffffffff81000000 + offset, &function);

    assert_true(name ? is_found && span_is(function.name, name) : !is_found);
}

static void kernel_names_survive_packing(void **state)
{
    struct buffer text = {0};
    char name[32];

    (void)state;
    buffer_put_text(&text, "0000000000001000 A per_cpu_thing\nffffffff81000000 T _stext\n");
    for (unsigned i = 1; i < 100; i++)
        buffer_printf(&text, "ffffffff8100%02x00 t do_%u\nffffffff8100%02xf0 t __pfx_next\n", i, i * 7, i);
    buffer_put_text(&text, "ffffffff81006400 T _etext\nffffffff81007000 D data\n"
                           "ffffffffc0002000 t second\t[module]\nffffffffc0001000 t first\t[module]\n");

    FILE *stream = fmemopen(text.data, text.len, "r");
    struct kernel *kernel = kernel_read(stream);

    for (unsigned i = 99; i > 0; i--) {
        snprintf(name, sizeof name, "do_%u", i * 7);
        assert_kernel_name(kernel, i * 0x100 + 0xf8, name);
    }
    assert_kernel_name(kernel, 0x3f001010, "first");
    assert_kernel_name(kernel, 0x3f002010, "second");
    assert_kernel_name(kernel, 0x7000, NULL);
    assert_kernel_name(kernel, 0x3f902000, NULL);
    assert_kernel_name(kernel, (uint64_t)-1, NULL);

    kernel_free(kernel);
    fclose(stream);
    buffer_fini(&text);
}

static void hidden_kernel_addresses_name_nothing(void **state)
{
    char text[] = "0000000000000000 T _stext\n0000000000000000 t secret\n";
    FILE *stream = fmemopen(text, strlen(text), "r");
    struct kernel *kernel = kernel_read(stream);

    (void)state;
    assert_int_equal(kernel_base(kernel), 0);
    assert_kernel_name(kernel, 0, NULL);
    kernel_free(kernel);
    fclose(stream);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(functions_are_found_without_symbols_or_sections),
        cmocka_unit_test(unloaded_tables_come_back),
        cmocka_unit_test(the_cache_of_rules_is_bounded),
        cmocka_unit_test(damaged_call_frame_information_is_survived),
        cmocka_unit_test(kernel_names_survive_packing),
        cmocka_unit_test(hidden_kernel_addresses_name_nothing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
