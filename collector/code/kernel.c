/*
 * A kernel has over 100,000 functions, and neighbours' names start alike. So each name is kept as the number of
 * bytes that it shares with the one before, and the rest. Every BLOCK_NAMES-th shares nothing, so that a lookup
 * decodes only one block.
 */
#include "collector/code/kernel.h"

#include "common/memory.h"

#define BLOCK_NAMES 16
#define NAME_MAX_BYTES 512 /* KSYM_NAME_LEN */
/* The list gives no sizes. This keeps most code that is loaded later from taking the name of the last function. */
#define MAX_FUNCTION_BYTES (128 * KIB)

struct kernel_symbol {
    uint32_t offset; /* From the base. Modules lie within 2 GB of it. */
    uint32_t name;   /* Its number. An empty name ends the function before it. */
};

struct kernel {
    uint64_t base;
    char build_id[ELF_BUILD_ID_TEXT_BYTES];
    ARRAY(struct kernel_symbol) symbols;
    ARRAY(uint32_t) blocks; /* Offsets into `names`. */
    struct buffer names;
    uint8_t name[NAME_MAX_BYTES]; /* The last one added or found. */
    size_t name_len;
};

static void add_symbol(struct kernel *kernel, uint32_t offset, struct span name)
{
    uint32_t number = (uint32_t)kernel->symbols.count;
    size_t shared = 0;

    if (number % BLOCK_NAMES == 0) {
        *array_push(&kernel->blocks) = (uint32_t)kernel->names.len;
        kernel->name_len = 0;
    }
    while (shared < MIN(name.len, kernel->name_len) && name.data[shared] == kernel->name[shared])
        shared++;

    buffer_put_varint(&kernel->names, shared);
    buffer_put_sized(&kernel->names, span_of(name.data + shared, name.len - shared));
    memcpy(kernel->name, name.data, name.len);
    kernel->name_len = name.len;
    *array_push(&kernel->symbols) = (struct kernel_symbol){offset, number};
}

/* "ffffffffc0a01000 t nft_do_chain\t[nf_tables]" */
static void add_line(struct kernel *kernel, const char *line)
{
    char *rest;
    uint64_t address = strtoull(line, &rest, 16);

    if (rest[0] != ' ' || !rest[1] || !strchr("tTwW", rest[1]) || rest[2] != ' ')
        return;

    struct span name = span_of(rest + 3, MIN(strcspn(rest + 3, " \t\n"), NAME_MAX_BYTES));
    if (span_is(name, "_stext"))
        kernel->base = address;
    if (kernel->base == 0 || address - kernel->base > UINT32_MAX)
        return;

    /* Where functions are padded for patching, half of all symbols name the padding. */
    if (span_starts_with(name, "__pfx_") || span_starts_with(name, "__cfi_"))
        return;
    if (span_is(name, "_etext") || span_is(name, "_einittext"))
        name.len = 0;
    add_symbol(kernel, (uint32_t)(address - kernel->base), name);
}

static int compare_symbols(const void *left, const void *right)
{
    const struct kernel_symbol *a = left, *b = right;

    return a->offset != b->offset ? COMPARE(a->offset, b->offset) : COMPARE(a->name, b->name);
}

struct kernel *kernel_read(FILE *symbols)
{
    struct kernel *kernel = memory_new(1, sizeof *kernel);
    char line[2 * NAME_MAX_BYTES];

    while (symbols && fgets(line, sizeof line, symbols))
        add_line(kernel, line);
    array_sort(&kernel->symbols, compare_symbols);
    return kernel;
}

struct kernel *kernel_open(void)
{
    FILE *symbols = fopen("/proc/kallsyms", "re");
    FILE *notes = fopen("/sys/kernel/notes", "re");
    struct kernel *kernel = kernel_read(symbols);

    if (symbols)
        fclose(symbols);
    if (notes) {
        uint8_t bytes[4 * KIB];

        elf_notes_build_id(span_of(bytes, fread(bytes, 1, sizeof bytes, notes)), kernel->build_id);
        fclose(notes);
    }
    return kernel;
}

void kernel_free(struct kernel *kernel)
{
    if (!kernel)
        return;
    array_fini(&kernel->symbols);
    array_fini(&kernel->blocks);
    buffer_fini(&kernel->names);
    free(kernel);
}

uint64_t kernel_base(const struct kernel *kernel)
{
    return kernel->base;
}

const char *kernel_build_id(const struct kernel *kernel)
{
    return kernel->build_id;
}

static struct span decode_name(struct kernel *kernel, uint32_t number)
{
    size_t start = kernel->blocks.items[number / BLOCK_NAMES];
    struct cursor in = cursor_of(span_of(kernel->names.data + start, kernel->names.len - start));

    for (uint32_t i = 0; i <= number % BLOCK_NAMES; i++) {
        size_t shared = cursor_varint(&in);
        struct span rest = cursor_sized(&in);

        if (rest.len > 0)
            memcpy(kernel->name + shared, rest.data, rest.len);
        kernel->name_len = shared + rest.len;
    }
    return span_of(kernel->name, kernel->name_len);
}

bool kernel_function_at(struct kernel *kernel, uint64_t address, struct image_function *function)
{
    uint64_t offset = address - kernel->base;
    size_t after = 0;

    for (size_t end = kernel->symbols.count; after < end;) {
        size_t middle = after + (end - after) / 2;

        if (kernel->symbols.items[middle].offset <= offset)
            after = middle + 1;
        else
            end = middle;
    }
    if (after == 0)
        return false;

    struct kernel_symbol symbol = kernel->symbols.items[after - 1];
    if (offset - symbol.offset >= MAX_FUNCTION_BYTES)
        return false;

    *function =
        (struct image_function){.name = decode_name(kernel, symbol.name), .start = kernel->base + symbol.offset};
    return function->name.len > 0;
}
