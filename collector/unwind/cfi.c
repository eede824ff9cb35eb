#include "collector/unwind/cfi.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gelf.h>

#define MAX_SECTION_BYTES (128 * MIB)
/* A signal frame has an expression of two operations for each register. */
#define MAX_OPS 128

struct cfi {
    Elf *elf;
    Dwarf *dwarf; /* Only for .debug_frame; it owns `table`. */
    Dwarf_CFI *table;
    struct fde_index functions;
    uint8_t *checked; /* A bit for each function that was found sane. */
};

/* Opening */

static struct cfi *begin(const struct elf_file *file)
{
    const struct elf_headers *headers = elf_file_headers(file);
    Elf *elf = headers->machine == MACHINE_ELF && headers->is_64_bit ? elf_file_begin(file) : NULL;

    if (!elf)
        return NULL;

    struct cfi *cfi = memory_new(1, sizeof *cfi);
    cfi->elf = elf;
    return cfi;
}

static struct cfi *finish(struct cfi *cfi, const struct elf_file *file, struct fde_section section)
{
    if (!cfi->table || !section.data || !section.data->d_buf || !elf_file_is_intact(file)) {
        cfi_close(cfi);
        return NULL;
    }
    fde_index_init(&cfi->functions, section);
    cfi->checked = memory_new(cfi->functions.ranges.count / 8 + 1, 1);
    return cfi;
}

static Elf_Scn *libelf_section(const struct cfi *cfi, const struct elf_file *file, const struct elf_section *section)
{
    return elf_getscn(cfi->elf, (size_t)(section - elf_file_headers(file)->sections));
}

/* Without section headers, the start of .eh_frame_hdr tells where .eh_frame is. It runs to a terminator. */
static struct fde_section eh_frame_by_segments(const struct cfi *cfi, const struct elf_file *file)
{
    const struct elf_headers *headers = elf_file_headers(file);
    struct fde_section section = {.is_eh_frame = true};
    struct buffer start = {0};

    for (size_t i = 0; i < headers->segment_count; i++) {
        const struct elf_segment *segment = &headers->segments[i];

        if (segment->type == PT_GNU_EH_FRAME && elf_file_read(file, segment->offset, 8, &start) &&
            start.data[1] == (DW_EH_PE_pcrel | DW_EH_PE_sdata4)) {
            struct cursor in = cursor_of(span_of(start.data + 4, 4));

            section.address = segment->address + 4 + (uint64_t)(int64_t)(int32_t)cursor_fixed(&in, 4);
        }
    }
    buffer_fini(&start);

    for (size_t i = 0; i < headers->segment_count && section.address != 0; i++) {
        const struct elf_segment *segment = &headers->segments[i];
        uint64_t skipped = section.address - segment->address;

        if (segment->type == PT_LOAD && skipped < segment->size)
            section.data = elf_getdata_rawchunk(cfi->elf, (int64_t)(segment->offset + skipped), segment->size - skipped,
                                                ELF_T_BYTE);
    }
    return section;
}

struct cfi *cfi_open_eh_frame(const struct elf_file *file)
{
    const struct elf_section *section = elf_file_section(file, ".eh_frame");
    uint64_t size = section ? section->size : elf_file_headers(file)->file_size;
    struct cfi *cfi = size <= MAX_SECTION_BYTES ? begin(file) : NULL;

    if (!cfi)
        return NULL;

    cfi->table = dwarf_getcfi_elf(cfi->elf);
    if (!section)
        return finish(cfi, file, eh_frame_by_segments(cfi, file));

    Elf_Data *data = elf_rawdata(libelf_section(cfi, file, section), NULL);
    return finish(cfi, file, (struct fde_section){.data = data, .address = section->address, .is_eh_frame = true});
}

/* libdw would read and inflate every debug section. Tell it, in our copy of the headers, that the others are empty. */
static void hide_other_sections(const struct cfi *cfi, const struct elf_file *file, const struct elf_section *kept)
{
    const struct elf_headers *headers = elf_file_headers(file);

    for (size_t i = 0; i < headers->section_count; i++) {
        Elf_Scn *section = elf_getscn(cfi->elf, i);
        GElf_Shdr header;

        if (&headers->sections[i] != kept && strstr(headers->sections[i].name, "debug_") &&
            gelf_getshdr(section, &header)) {
            header.sh_type = SHT_NOBITS;
            gelf_update_shdr(section, &header);
        }
    }
}

struct cfi *cfi_open_debug_frame(const struct elf_file *file)
{
    const struct elf_section *section = elf_file_section(file, ".debug_frame");
    struct cfi *cfi = section && section->size <= MAX_SECTION_BYTES ? begin(file) : NULL;
    GElf_Chdr compression;

    if (!cfi)
        return NULL;

    Elf_Scn *contents = libelf_section(cfi, file, section);
    if (!gelf_getchdr(contents, &compression) || compression.ch_size <= MAX_SECTION_BYTES) {
        hide_other_sections(cfi, file, section);
        cfi->dwarf = dwarf_begin_elf(cfi->elf, DWARF_C_READ, NULL);
        cfi->table = dwarf_getcfi(cfi->dwarf);
    }
    return finish(cfi, file, (struct fde_section){.data = elf_getdata(contents, NULL)});
}

void cfi_close(struct cfi *cfi)
{
    if (!cfi)
        return;
    if (cfi->dwarf)
        dwarf_end(cfi->dwarf);
    else
        dwarf_cfi_end(cfi->table);
    elf_end(cfi->elf);
    fde_index_fini(&cfi->functions);
    free(cfi->checked);
    free(cfi);
}

const struct fde_index *cfi_functions(const struct cfi *cfi)
{
    return &cfi->functions;
}

size_t cfi_bytes(const struct cfi *cfi)
{
    /* libdw's search table is half the size of our index. */
    return cfi->functions.section.data->d_size + array_bytes(&cfi->functions.ranges) * 3 / 2;
}

/* Rules. libdw gives every recipe as an expression; the common ones are recognised, to be applied faster. */

struct draft {
    struct unwind_rule rule;
    struct unwind_recipe recipes[REGISTER_COUNT];
    struct unwind_op ops[MAX_OPS];
    size_t op_count;
};

static bool fits_offset(Dwarf_Word offset)
{
    return (int64_t)offset >= INT32_MIN && (int64_t)offset <= INT32_MAX;
}

static size_t branch_target(const Dwarf_Op *ops, size_t count, const Dwarf_Op *branch)
{
    const Dwarf_Word branch_bytes = 3;
    Dwarf_Word offset = branch->offset + branch_bytes + (Dwarf_Word)(int16_t)branch->number;
    size_t index = 0;

    while (index < count && ops[index].offset != offset)
        index++;
    return index;
}

static bool draft_expression(struct draft *draft, const Dwarf_Op *ops, size_t count, struct unwind_recipe *recipe)
{
    if (count > MAX_OPS - draft->op_count)
        return false;

    recipe->offset = (int32_t)draft->op_count;
    recipe->op_count = (uint8_t)count;
    for (size_t i = 0; i < count; i++) {
        struct unwind_op op = {.code = ops[i].atom, .operand = ops[i].number};

        if (op.code == DW_OP_skip || op.code == DW_OP_bra)
            op.operand = branch_target(ops, count, &ops[i]);
        else if (op.code == DW_OP_bregx && ops[i].number < REGISTER_COUNT)
            op = (struct unwind_op){.code = (uint8_t)(DW_OP_breg0 + ops[i].number), .operand = ops[i].number2};
        draft->ops[draft->op_count++] = op;
    }
    return true;
}

static bool draft_cfa(struct draft *draft, Dwarf_Frame *frame)
{
    struct unwind_recipe *recipe = &draft->rule.cfa;
    Dwarf_Op *ops;
    size_t count;

    if (dwarf_frame_cfa(frame, &ops, &count) != 0 || count == 0)
        return false;

    if (count == 1 && ops->atom == DW_OP_bregx && ops->number < REGISTER_COUNT && fits_offset(ops->number2)) {
        recipe->method = UNWIND_FROM_REGISTER;
        recipe->base = (uint8_t)ops->number;
        recipe->offset = (int32_t)ops->number2;
        return true;
    }
    recipe->method = UNWIND_FROM_EXPRESSION;
    return draft_expression(draft, ops, count, recipe);
}

static bool is_cfa_plus_offset(const Dwarf_Op *ops, size_t count)
{
    return count == 2 && ops[0].atom == DW_OP_call_frame_cfa && ops[1].atom == DW_OP_plus_uconst &&
           fits_offset(ops[1].number);
}

static bool draft_register(struct draft *draft, Dwarf_Frame *frame, int column, uint8_t target)
{
    struct unwind_recipe recipe = {.target = target};
    Dwarf_Op room[3], *ops;
    size_t count;

    if (dwarf_frame_register(frame, column, room, &ops, &count) != 0)
        return false;

    /* Unchanged or undefined. libdw's defaults for these are not the ABI's, so only the return address is believed. */
    if (count == 0) {
        draft->rule.is_outermost |= target == REGISTER_PC && ops != NULL;
        return true;
    }

    bool is_value = ops[count - 1].atom == DW_OP_stack_value;
    if (target == REGISTER_SP && is_value && count == 2 && ops->atom == DW_OP_call_frame_cfa)
        return true;

    if (is_cfa_plus_offset(ops, count)) {
        recipe.method = UNWIND_AT_CFA;
        recipe.offset = (int32_t)ops[1].number;
    } else if (count == 1 && ops->atom == DW_OP_regx && ops->number < REGISTER_COUNT) {
        recipe.method = UNWIND_FROM_REGISTER;
        recipe.base = (uint8_t)ops->number;
    } else {
        recipe.method = is_value ? UNWIND_FROM_EXPRESSION : UNWIND_AT_EXPRESSION;
        if (!draft_expression(draft, ops, count - is_value, &recipe))
            return false;
    }
    draft->recipes[draft->rule.recipe_count++] = recipe;
    return true;
}

static bool draft_rule(struct draft *draft, Dwarf_Frame *frame)
{
    int return_column = dwarf_frame_info(frame, NULL, NULL, &draft->rule.is_signal_frame);
    bool ok = return_column >= 0 && draft_cfa(draft, frame);

    for (uint8_t target = 0; ok && target < REGISTER_COUNT; target++)
        ok = draft_register(draft, frame, target == REGISTER_PC ? return_column : target, target);
    return ok;
}

static const struct unwind_rule *keep_rule(const struct draft *draft, struct arena *arena)
{
    size_t ops_bytes = draft->op_count * sizeof *draft->ops;
    size_t recipes_bytes = draft->rule.recipe_count * sizeof *draft->recipes;
    struct unwind_rule *rule = arena_new(arena, 1, sizeof *rule + ops_bytes + recipes_bytes);

    if (rule) {
        uint8_t *tail = (uint8_t *)(rule + 1);

        *rule = draft->rule;
        rule->ops = memcpy(tail, draft->ops, ops_bytes);
        rule->recipes = memcpy(tail + ops_bytes, draft->recipes, recipes_bytes);
    }
    return rule;
}

static bool has_sane_entry(struct cfi *cfi, uint64_t address)
{
    const struct fde_range *range = fde_index_preceding(&cfi->functions, address);

    if (!range || address - range->start >= range->size)
        return false;

    size_t number = (size_t)(range - cfi->functions.ranges.items);
    uint8_t bit = (uint8_t)(1 << number % 8);

    if (!(cfi->checked[number / 8] & bit) && fde_index_is_sane(&cfi->functions, range))
        cfi->checked[number / 8] |= bit;
    return cfi->checked[number / 8] & bit;
}

const struct unwind_rule *cfi_make_rule(struct cfi *cfi, uint64_t address, struct arena *arena)
{
    Dwarf_Frame *frame;
    struct draft draft;

    if (!has_sane_entry(cfi, address) || dwarf_cfi_addrframe(cfi->table, address, &frame) != 0)
        return NULL;

    draft.rule = (struct unwind_rule){0};
    draft.op_count = 0;
    bool ok = draft_rule(&draft, frame);

    free(frame);
    return ok ? keep_rule(&draft, arena) : NULL;
}
