#include "common/elf_plt.h"

#include "common/elf_table.h"

#define MAX_SECTION_BYTES (4 * MIB)

static void skip_if(struct cursor *code, const char *bytes)
{
    if (span_starts_with(span_of(code->next, code->left), bytes))
        cursor_take(code, strlen(bytes));
}

/* A stub is `[endbr64] [bnd] jmp *slot(%rip)`, and padding or a lazy binder's code. */
static bool decode_stub(struct span bytes, uint64_t address, uint64_t *slot)
{
    struct cursor code = cursor_of(bytes);

    skip_if(&code, "\xf3\x0f\x1e\xfa");
    skip_if(&code, "\xf2");
    if (!span_is(cursor_take(&code, 2), "\xff\x25"))
        return false;

    int64_t displacement = (int32_t)cursor_fixed(&code, 4);
    *slot = address + (bytes.len - code.left) + (uint64_t)displacement;
    return !code.failed;
}

static void find_stubs(struct elf_plt *plt, const struct elf_file *file, const char *section_name)
{
    const struct elf_section *section = elf_file_section(file, section_name);
    struct buffer code = {0};

    if (section && section->size <= MAX_SECTION_BYTES && elf_file_read(file, section->offset, section->size, &code)) {
        /* A static program's stubs are short too, but its section does not say so: they are padded by `xchg ax,ax`. */
        bool is_short = section->entry_size == 8 || (code.len >= 8 && code.data[6] == 0x66 && code.data[7] == 0x90);
        uint32_t size = is_short ? 8 : 16;

        for (size_t at = 0; at + size <= code.len; at += size) {
            struct elf_plt_stub stub = {.address = section->address + at, .size = size};

            if (decode_stub(span_of(code.data + at, size), stub.address, &stub.slot))
                *array_push(&plt->stubs) = stub;
        }
    }
    buffer_fini(&code);
}

static int compare_slots(const void *a, const void *b)
{
    return COMPARE(((const struct elf_plt_stub *)a)->slot, ((const struct elf_plt_stub *)b)->slot);
}

static void apply_relocations(struct elf_plt *plt, const struct elf_file *file, const char *section_name)
{
    struct elf_table relocations = {
        .file = file,
        .section = elf_file_section(file, section_name),
        .row_bytes = sizeof(Elf64_Rela),
    };
    struct elf_table symbols = elf_table_of_symbols(file, elf_file_section(file, ".dynsym"));
    struct elf_table_symbol symbol;
    struct cursor row;

    for (uint64_t i = 0; relocations.section && elf_table_row(&relocations, i, &row); i++) {
        struct elf_plt_stub key = {.slot = cursor_fixed(&row, 8)};
        uint64_t type = cursor_fixed(&row, 4);

        if (type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT && type != R_X86_64_IRELATIVE)
            continue;

        struct elf_plt_stub *stub = bsearch(&key, plt->stubs.items, plt->stubs.count, sizeof key, compare_slots);
        uint64_t symbol_index = cursor_fixed(&row, 4);

        if (stub && type == R_X86_64_IRELATIVE)
            stub->resolver = cursor_fixed(&row, 8);
        else if (stub && symbols.section && elf_table_symbol(&symbols, symbol_index, &symbol))
            stub->name = symbol.name;
    }
    elf_table_fini(&relocations);
    elf_table_fini(&symbols);
}

struct elf_plt elf_plt_read(const struct elf_file *file)
{
    const struct elf_headers *headers = elf_file_headers(file);
    struct elf_plt plt = {0};

    if (headers->machine != EM_X86_64 || !headers->is_64_bit)
        return plt;

    find_stubs(&plt, file, ".plt");
    find_stubs(&plt, file, ".plt.sec");
    find_stubs(&plt, file, ".plt.got");
    if (plt.stubs.count > 0) {
        array_sort(&plt.stubs, compare_slots);
        apply_relocations(&plt, file, ".rela.plt");
        apply_relocations(&plt, file, ".rela.dyn");
    }
    return plt;
}

void elf_plt_fini(struct elf_plt *plt)
{
    array_fini(&plt->stubs);
}
