/*
 * A kernel has over 100,000 functions, and neighbours' names start alike. So each is kept as its distance from the
 * one before, the number of bytes that their names share, and the rest of its name. Every BLOCK_SYMBOLS-th depends on
 * nothing, so that a lookup decodes only one block.
 */
#include "collector/code/kernel.h"

#include "common/memory.h"

#define BLOCK_SYMBOLS 16
#define NAME_MAX_BYTES 512 /* KSYM_NAME_LEN */
/* The list gives no sizes. This keeps most code that is loaded later from taking the name of the last function. */
#define MAX_FUNCTION_BYTES (128 * KIB)

/* Offsets count from the base. Modules lie within 2 GB of it. */
struct block {
    uint32_t offset;
    uint32_t position; /* In `packed`. */
};

struct kernel {
    uint64_t base;
    char build_id[ELF_BUILD_ID_TEXT_BYTES];
    ARRAY(struct block) blocks;
    struct buffer packed;
    size_t count;

    /* The last symbol added or found. An empty name ends the function before it. */
    uint32_t offset;
    uint8_t name[NAME_MAX_BYTES];
    size_t name_len;
};

/* The kernel's own symbols come in order. Those of modules follow in any order, and wait here to be sorted. */
struct latecomer {
    uint32_t offset;
    char *name;
};

struct reading {
    struct kernel *kernel;
    ARRAY(struct latecomer) latecomers;
};

static void pack_symbol(struct kernel *kernel, uint32_t offset, struct span name)
{
    size_t shared = 0;

    if (offset < kernel->offset)
        return;
    if (kernel->count++ % BLOCK_SYMBOLS == 0) {
        *array_push(&kernel->blocks) = (struct block){offset, (uint32_t)kernel->packed.len};
        kernel->offset = offset;
        kernel->name_len = 0;
    }
    while (shared < MIN(name.len, kernel->name_len) && name.data[shared] == kernel->name[shared])
        shared++;

    buffer_put_varint(&kernel->packed, offset - kernel->offset);
    buffer_put_varint(&kernel->packed, shared);
    buffer_put_sized(&kernel->packed, span_of(name.data + shared, name.len - shared));
    kernel->offset = offset;
    if (name.len > 0)
        memcpy(kernel->name, name.data, name.len);
    kernel->name_len = name.len;
}

/* "ffffffffc0a01000 t nft_do_chain\t[nf_tables]" */
static void add_line(struct reading *reading, const char *line)
{
    struct kernel *kernel = reading->kernel;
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

    uint32_t offset = (uint32_t)(address - kernel->base);
    if (strchr(rest, '['))
        *array_push(&reading->latecomers) = (struct latecomer){offset, memory_format("%.*s", SPAN_FORMAT(name))};
    else
        pack_symbol(kernel, offset, name);
}

static int compare_latecomers(const void *a, const void *b)
{
    return COMPARE(((const struct latecomer *)a)->offset, ((const struct latecomer *)b)->offset);
}

struct kernel *kernel_read(FILE *symbols)
{
    struct reading reading = {.kernel = memory_new(1, sizeof *reading.kernel)};
    char line[2 * NAME_MAX_BYTES];

    while (symbols && fgets(line, sizeof line, symbols))
        add_line(&reading, line);

    array_sort(&reading.latecomers, compare_latecomers);
    for (size_t i = 0; i < reading.latecomers.count; i++) {
        pack_symbol(reading.kernel, reading.latecomers.items[i].offset, span_of_text(reading.latecomers.items[i].name));
        free(reading.latecomers.items[i].name);
    }
    array_fini(&reading.latecomers);
    return reading.kernel;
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
    array_fini(&kernel->blocks);
    buffer_fini(&kernel->packed);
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

/* Finds the block's last symbol that starts at or before `wanted`. */
static void unpack_until(struct kernel *kernel, struct block block, uint64_t wanted)
{
    struct cursor in = cursor_of(span_of(kernel->packed.data + block.position, kernel->packed.len - block.position));

    kernel->offset = block.offset;
    for (size_t i = 0; i < BLOCK_SYMBOLS && in.left > 0; i++) {
        uint32_t offset = kernel->offset + cursor_varint32(&in);
        size_t shared = cursor_varint(&in);
        struct span rest = cursor_sized(&in);

        if (offset > wanted)
            break;
        if (rest.len > 0)
            memcpy(kernel->name + shared, rest.data, rest.len);
        kernel->name_len = shared + rest.len;
        kernel->offset = offset;
    }
}

bool kernel_function_at(struct kernel *kernel, uint64_t address, struct image_function *function)
{
    uint64_t offset = address - kernel->base;
    size_t after = 0;

    for (size_t end = kernel->blocks.count; after < end;) {
        size_t middle = after + (end - after) / 2;

        if (kernel->blocks.items[middle].offset <= offset)
            after = middle + 1;
        else
            end = middle;
    }
    if (after == 0)
        return false;

    unpack_until(kernel, kernel->blocks.items[after - 1], offset);
    *function = (struct image_function){span_of(kernel->name, kernel->name_len), kernel->base + kernel->offset};
    return kernel->name_len > 0 && offset - kernel->offset < MAX_FUNCTION_BYTES;
}
