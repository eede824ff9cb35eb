#include "collector/unwind/fde_index.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "common/cursor.h"

#define MAX_REGISTER 255
#define MAX_REMEMBERED_STATES 64

static const unsigned char identity[EI_NIDENT] = {[EI_CLASS] = ELFCLASS64, [EI_DATA] = ELFDATA2LSB};

/* What the entries of several functions share. */
struct common_entry {
    Dwarf_Off offset;
    uint8_t encoding; /* Of addresses. */
    bool has_augmentation;
    struct span instructions;
};

struct function_entry {
    uint64_t start;
    uint64_t size;
    struct span instructions;
};

static struct span span_between(const uint8_t *start, const uint8_t *end)
{
    return span_of(start, start < end ? (size_t)(end - start) : 0);
}

/* Signed or not. A negative one can have ten bytes, and so be too long for a varint. */
static void skip_leb128(struct cursor *in)
{
    while (cursor_fixed(in, 1) & 0x80)
        continue;
}

static uint64_t read_encoded(struct cursor *in, uint8_t encoding)
{
    switch (encoding & 0x0f) {
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return cursor_fixed(in, 8);
    case DW_EH_PE_udata4:
        return cursor_fixed(in, 4);
    case DW_EH_PE_sdata4:
        return (uint64_t)(int64_t)(int32_t)cursor_fixed(in, 4);
    default:
        cursor_fail(in);
        return 0;
    }
}

static bool read_entry(const struct fde_section *section, Dwarf_Off offset, Dwarf_Off *next, Dwarf_CFI_Entry *entry)
{
    return offset < section->data->d_size &&
           dwarf_next_cfi(identity, section->data, section->is_eh_frame, offset, next, entry) == 0;
}

/* See the Linux Standard Base, "Exception Frames", for the augmentation's letters. */
static bool read_common(const struct fde_section *section, Dwarf_Off offset, struct common_entry *common)
{
    Dwarf_CFI_Entry entry;
    Dwarf_Off next;

    if (!read_entry(section, offset, &next, &entry) || !dwarf_cfi_cie_p(&entry) ||
        entry.cie.return_address_register > MAX_REGISTER)
        return false;

    struct cursor in = cursor_of(span_of(entry.cie.augmentation_data, entry.cie.augmentation_data_size));
    uint8_t encoding = DW_EH_PE_absptr;

    for (const char *letter = entry.cie.augmentation; *letter; letter++) {
        if (*letter == 'R')
            encoding = (uint8_t)cursor_fixed(&in, 1);
        else if (*letter == 'P')
            read_encoded(&in, (uint8_t)cursor_fixed(&in, 1));
        else if (*letter == 'L')
            cursor_take(&in, 1);
        else if (*letter != 'z' && *letter != 'S')
            return false;
    }
    if (in.failed || (encoding & 0xf0 & ~DW_EH_PE_pcrel))
        return false;

    *common = (struct common_entry){
        .offset = offset,
        .encoding = encoding,
        .has_augmentation = entry.cie.augmentation[0] == 'z',
        .instructions = span_between(entry.cie.initial_instructions, entry.cie.initial_instructions_end),
    };
    return true;
}

/* `common` is the one last used, which is nearly always the right one again. */
static bool read_function(const struct fde_section *section, const Dwarf_CFI_Entry *entry, struct common_entry *common,
                          struct function_entry *function)
{
    if (dwarf_cfi_cie_p(entry))
        return false;
    if (entry->fde.CIE_pointer != common->offset && !read_common(section, entry->fde.CIE_pointer, common))
        return false;

    struct cursor in = cursor_of(span_between(entry->fde.start, entry->fde.end));
    uint64_t here = section->address + (uint64_t)(entry->fde.start - (const uint8_t *)section->data->d_buf);

    function->start = read_encoded(&in, common->encoding) + (common->encoding & DW_EH_PE_pcrel ? here : 0);
    function->size = read_encoded(&in, common->encoding);
    if (common->has_augmentation)
        cursor_sized(&in);
    function->instructions = span_of(in.next, in.left);
    return !in.failed;
}

static int compare_starts(const void *a, const void *b)
{
    return COMPARE(((const struct fde_range *)a)->start, ((const struct fde_range *)b)->start);
}

void fde_index_init(struct fde_index *index, struct fde_section section)
{
    struct common_entry common = {.offset = DW_CIE_ID_64};
    struct function_entry function;
    Dwarf_CFI_Entry entry;

    *index = (struct fde_index){.section = section};
    for (Dwarf_Off offset = 0, next; read_entry(&section, offset, &next, &entry) && next > offset; offset = next) {
        /* The linker moves the entries of functions that it discards to address 0. */
        if (read_function(&section, &entry, &common, &function) && function.start != 0 && function.size != 0 &&
            function.size <= UINT32_MAX)
            *array_push(&index->ranges) = (struct fde_range){function.start, (uint32_t)function.size, (uint32_t)offset};
    }
    array_sort(&index->ranges, compare_starts);
}

void fde_index_fini(struct fde_index *index)
{
    array_fini(&index->ranges);
}

const struct fde_range *fde_index_preceding(const struct fde_index *index, uint64_t address)
{
    size_t after = 0;

    for (size_t end = index->ranges.count; after < end;) {
        size_t middle = after + (end - after) / 2;

        if (index->ranges.items[middle].start <= address)
            after = middle + 1;
        else
            end = middle;
    }
    return after > 0 ? &index->ranges.items[after - 1] : NULL;
}

/* A register, a number, a block, an address, or so many bytes (DWARF 5, section 6.4.2). NULL if it is unknown. */
static const char *operands_of(uint8_t instruction)
{
    static const char *const operands[] = {
        [DW_CFA_nop] = "",
        [DW_CFA_set_loc] = "a",
        [DW_CFA_advance_loc1] = "1",
        [DW_CFA_advance_loc2] = "2",
        [DW_CFA_advance_loc4] = "4",
        [DW_CFA_offset_extended] = "rn",
        [DW_CFA_restore_extended] = "r",
        [DW_CFA_undefined] = "r",
        [DW_CFA_same_value] = "r",
        [DW_CFA_register] = "rr",
        [DW_CFA_remember_state] = "",
        [DW_CFA_restore_state] = "",
        [DW_CFA_def_cfa] = "rn",
        [DW_CFA_def_cfa_register] = "r",
        [DW_CFA_def_cfa_offset] = "n",
        [DW_CFA_def_cfa_expression] = "b",
        [DW_CFA_expression] = "rb",
        [DW_CFA_offset_extended_sf] = "rn",
        [DW_CFA_def_cfa_sf] = "rn",
        [DW_CFA_def_cfa_offset_sf] = "n",
        [DW_CFA_val_offset] = "rn",
        [DW_CFA_val_offset_sf] = "rn",
        [DW_CFA_val_expression] = "rb",
        [DW_CFA_GNU_args_size] = "n",
        [DW_CFA_GNU_negative_offset_extended] = "rn",
    };

    if (instruction >= DW_CFA_advance_loc)
        return (instruction & 0xc0) == DW_CFA_offset ? "n" : "";
    return instruction < COUNT_OF(operands) ? operands[instruction] : NULL;
}

static void check_operand(struct cursor *in, char kind, uint8_t encoding)
{
    switch (kind) {
    case 'r':
        if (cursor_varint(in) > MAX_REGISTER)
            cursor_fail(in);
        break;
    case 'n':
        skip_leb128(in);
        break;
    case 'b':
        cursor_sized(in);
        break;
    case 'a':
        read_encoded(in, encoding);
        break;
    default:
        cursor_take(in, (size_t)(kind - '0'));
    }
}

static bool are_sane(struct span instructions, uint8_t encoding)
{
    struct cursor in = cursor_of(instructions);
    int remembered = 0;

    while (in.left > 0) {
        uint8_t instruction = (uint8_t)cursor_fixed(&in, 1);
        const char *operands = operands_of(instruction);

        remembered += (instruction == DW_CFA_remember_state) - (instruction == DW_CFA_restore_state);
        if (!operands || remembered < 0 || remembered > MAX_REMEMBERED_STATES)
            return false;
        for (; *operands; operands++)
            check_operand(&in, *operands, encoding);
    }
    return !in.failed;
}

bool fde_index_is_sane(const struct fde_index *index, const struct fde_range *range)
{
    struct common_entry common = {.offset = DW_CIE_ID_64};
    struct function_entry function;
    Dwarf_CFI_Entry entry;
    Dwarf_Off next;

    return read_entry(&index->section, range->offset, &next, &entry) &&
           read_function(&index->section, &entry, &common, &function) &&
           are_sane(common.instructions, common.encoding) && are_sane(function.instructions, common.encoding);
}
