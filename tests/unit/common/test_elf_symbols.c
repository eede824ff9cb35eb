#include "tests/unit/elf_sample.h"

#include <dlfcn.h>
#include <link.h>

#include "common/elf_debug.h"
#include "common/elf_symbols.h"
#include "common/memory.h"

/* Two functions with nameless code between them, the first with a label inside and a second name. */
void sized(void);
__asm__(".text\n"
        ".globl sized, __sized\n"
        ".type sized, @function\n"
        ".type __sized, @function\n"
        "__sized: sized: nop\n"
        "inner_label: nop; nop; ret\n"
        ".size sized, 4\n"
        ".size __sized, 4\n"
        ".fill 12, 1, 0x90\n"
        "unsized: nop; ret\n");

static void assert_name(struct elf_symbols *symbols, uint64_t address, const char *name)
{
    struct elf_symbol symbol;

    assert_true(elf_symbols_find(symbols, address, &symbol));
    if (!span_is(symbol.name, name))
        fail_msg("%.*s is not %s", SPAN_FORMAT(symbol.name), name);
}

static void names_cover_just_their_functions(void **state)
{
    struct error err;
    struct elf_file *file = elf_file_open("/proc/self/exe", &err);
    struct elf_symbols *symbols = elf_symbols_new(file, NULL);
    const struct link_map *program = dlopen(NULL, RTLD_NOW);
    uint64_t start = (uintptr_t)sized - program->l_addr;
    struct elf_symbol symbol;

    (void)state;
    assert_name(symbols, (uintptr_t)names_cover_just_their_functions - program->l_addr + 1, __func__);
    assert_name(symbols, start, "sized");
    assert_name(symbols, start + 3, "sized");
    assert_false(elf_symbols_find(symbols, start + 4, &symbol));
    assert_false(elf_symbols_find(symbols, 0, &symbol));

    assert_name(symbols, start + 17, "unsized");
    assert_true(elf_symbols_find(symbols, start + 17, &symbol) && symbol.size_is_guessed);
    elf_symbols_free(symbols);
    elf_file_close(file);
}

/* The names in a file's code, each once for each run of addresses, as "|a|b|". */
static void list_names(const struct elf_file *file, uint64_t start, uint64_t end, struct buffer *names)
{
    struct elf_symbols *symbols = elf_symbols_new(file, NULL);
    struct elf_symbol symbol;

    names->len = 0;
    buffer_put_text(names, "|");
    for (uint64_t address = start; address < end; address += 4) {
        if (elf_symbols_find(symbols, address, &symbol) && address - symbol.address < 4)
            buffer_printf(names, "%.*s|", SPAN_FORMAT(symbol.name));
    }
    elf_symbols_free(symbols);
}

static void stubs_are_named_after_their_targets(void **state)
{
    struct error err;
    struct buffer names = {0};
    struct elf_file *dynamic = elf_file_open(WORKLOAD("shares"), &err);
    struct elf_file *linked = elf_file_open(WORKLOAD("shares_static"), &err);
    const struct elf_section *stubs = elf_file_section(linked, ".plt");

    (void)state;
    list_names(dynamic, 0, 0x2000, &names);
    assert_contains(buffer_text(&names), "|clock_gettime@plt|");
    assert_contains(buffer_text(&names), "|__cxa_finalize@plt|");

    list_names(linked, stubs->address, stubs->address + stubs->size, &names);
    assert_contains(buffer_text(&names), "|strlen@plt|");

    buffer_fini(&names);
    elf_file_close(dynamic);
    elf_file_close(linked);
}

static void other_files_are_refused_by_name(void **state)
{
    struct error err;

    (void)state;
    assert_null(elf_file_open(SOURCE_DIR "/CMakeLists.txt", &err));
    assert_contains(err.message, "CMakeLists.txt: not a little-endian ELF file");
    assert_null(elf_file_open(SOURCE_DIR, &err));
    assert_contains(err.message, "not a regular file");
    assert_null(elf_file_open(SOURCE_DIR "/absent", &err));
    assert_int_equal(err.code, ERROR_NOT_FOUND);
}

static void a_rewritten_file_gives_no_names(void **state)
{
    struct buffer bytes = elf_sample_bytes(WORKLOAD("shares"));
    int fd = elf_sample_descriptor(buffer_span(&bytes));
    const struct timespec long_ago[2] = {{1, 0}, {1, 0}};
    struct elf_symbol symbol;
    struct error err;

    (void)state;
    futimens(fd, long_ago);

    struct elf_file *file = elf_file_adopt_descriptor(dup(fd), &err);
    struct elf_symbols *intact = elf_symbols_new(file, NULL);
    struct elf_symbols *late = elf_symbols_new(file, NULL);
    uint64_t entry = elf_file_headers(file)->entry;

    assert_name(intact, entry, "_start");
    memset(bytes.data, 'x', bytes.len);
    assert_int_equal(pwrite(fd, bytes.data, bytes.len, 0), bytes.len);
    assert_name(intact, entry, "_start");
    assert_false(elf_symbols_find(late, entry, &symbol));

    elf_symbols_free(intact);
    elf_symbols_free(late);
    elf_file_close(file);
    buffer_fini(&bytes);
    close(fd);
}

static bool names_main(struct elf_file *file)
{
    struct buffer names = {0};

    if (!file)
        return false;

    list_names(file, 0x1000, 0x1800, &names);
    elf_file_close(elf_debug_open_separate(file, "/absent/file", (struct elf_debug_dirs){0}));
    elf_file_close(file);

    bool has_main = strstr(buffer_text(&names), "|main|");
    buffer_fini(&names);
    return has_main;
}

static void every_truncation_is_survived(void **state)
{
    struct buffer bytes = elf_sample_bytes(WORKLOAD("shares_frame_pointers"));

    (void)state;
    /* The section headers come last. */
    for (size_t len = 0; len < bytes.len; len += len < 1024 ? 1 : 7)
        assert_false(names_main(elf_sample_open(span_of(bytes.data, len))));
    assert_true(names_main(elf_sample_open(buffer_span(&bytes))));
    buffer_fini(&bytes);
}

static void corruption_is_survived(void **state)
{
    struct buffer bytes = elf_sample_bytes(WORKLOAD("shares_frame_pointers"));
    struct random random = unit_random();
    size_t rounds = 4000, named = 0;

    (void)state;
    /* The tables lie at the two ends. */
    for (size_t round = 0; round < rounds; round++) {
        size_t size = round % 4 == 0 ? 64 : 4096;

        named += names_main(elf_sample_damage(buffer_span(&bytes), round % 2 ? bytes.len - size : 0, size, &random));
    }
    assert_in_range(named, 1, rounds - 1);
    buffer_fini(&bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_cover_just_their_functions), cmocka_unit_test(stubs_are_named_after_their_targets),
        cmocka_unit_test(other_files_are_refused_by_name),  cmocka_unit_test(a_rewritten_file_gives_no_names),
        cmocka_unit_test(every_truncation_is_survived),     cmocka_unit_test(corruption_is_survived),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
