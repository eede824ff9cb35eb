#include "collector/unwind/fde_index.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#define MAX_COMMONS (1 << 12)
#define MAX_INSTRUCTIONS_BYTES ((1 << 20) - 1)

struct reading {
    struct fde_index *index;
    struct fde_section section;
    /* The common entry last used, which is nearly always the right one again. */
    Dwarf_Off common_offset;
    size_t common;
};

static struct span span_between(const uint8_t *start, const uint8_t *end)
{
    return span_of(start, start < end ? (size_t)(end - start) : 0);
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
    static const unsigned char identity[EI_NIDENT] = {[EI_CLASS] = ELFCLASS64, [EI_DATA] = ELFDATA2LSB};
    Elf_Data data = {.d_buf = (void *)section->bytes.data, .d_size = section->bytes.len};

    return offset < data.d_size && dwarf_next_cfi(identity, &data, section->is_eh_frame, offset, next, entry) == 0;
}

/* See the Linux Standard Base, "Exception Frames", for the letters. */
static bool read_augmentation(const Dwarf_CIE *entry, struct fde_common *common)
{
    struct cursor in = cursor_of(span_of(entry->augmentation_data, entry->augmentation_data_size));

    for (const char *letter = entry->augmentation; *letter; letter++) {
        if (*letter == 'z')
            common->has_augmentation = true;
        else if (*letter == 'S')
            common->is_signal_frame = true;
        else if (*letter == 'R')
            common->encoding = (uint8_t)cursor_fixed(&in, 1);
        else if (*letter == 'P')
            read_encoded(&in, (uint8_t)cursor_fixed(&in, 1));
        else if (*letter == 'L')
            cursor_take(&in, 1);
        else
            return false;
    }
    return !in.failed && !(common->encoding & 0xf0 & ~DW_EH_PE_pcrel);
}

static bool read_common(const struct fde_section *section, Dwarf_Off offset, struct fde_common *common)
{
    Dwarf_CFI_Entry entry;
    Dwarf_Off next;

    if (!read_entry(section, offset, &next, &entry) || !dwarf_cfi_cie_p(&entry))
        return false;

    struct span instructions = span_between(entry.cie.initial_instructions, entry.cie.initial_instructions_end);
    if (entry.cie.return_address_register > UINT8_MAX || instructions.len > sizeof common->instructions)
        return false;

    *common = (struct fde_common){
        .code_alignment = entry.cie.code_alignment_factor,
        .data_alignment = entry.cie.data_alignment_factor,
        .return_register = (uint8_t)entry.cie.return_address_register,
        .encoding = DW_EH_PE_absptr,
        .instructions_len = (uint32_t)instructions.len,
    };
    memcpy(common->instructions, instructions.data, instructions.len);
    return read_augmentation(&entry.cie, common);
}

/* .debug_frame repeats the same common entry for each source file, so equal ones are kept once. */
static bool select_common(struct reading *reading, Dwarf_Off offset)
{
    struct fde_index *index = reading->index;
    struct fde_common common;
    size_t number = 0;

    if (index->commons.count > 0 && offset == reading->common_offset)
        return true;
    if (!read_common(&reading->section, offset, &common))
        return false;

    while (number < index->commons.count && memcmp(&index->commons.items[number], &common, sizeof common) != 0)
        number++;
    if (number == MAX_COMMONS)
        return false;
    if (number == index->commons.count)
        *array_push(&index->commons) = common;

    reading->common_offset = offset;
    reading->common = number;
    return true;
}

static void add_function(struct reading *reading, const Dwarf_FDE *entry)
{
    const struct fde_common *common = &reading->index->commons.items[reading->common];
    const uint8_t *section = reading->section.bytes.data;
    struct cursor in = cursor_of(span_between(entry->start, entry->end));
    uint64_t here = reading->section.address + (uint64_t)(entry->start - section);
    uint64_t start = read_encoded(&in, common->encoding) + (common->encoding & DW_EH_PE_pcrel ? here : 0);
    uint64_t size = read_encoded(&in, common->encoding);

    if (common->has_augmentation)
        cursor_sized(&in);

    /* The linker moves the entries of functions that it discards to address 0. */
    if (in.failed || start == 0 || size == 0 || size > UINT32_MAX || in.left > MAX_INSTRUCTIONS_BYTES)
        return;
    *array_push(&reading->index->ranges) = (struct fde_range){
        .start = start,
        .size = (uint32_t)size,
        .instructions_offset = (uint32_t)(in.next - section),
        .instructions_len = (uint32_t)in.left,
        .common = (uint32_t)reading->common,
    };
}

static int compare_starts(const void *a, const void *b)
{
    return COMPARE(((const struct fde_range *)a)->start, ((const struct fde_range *)b)->start);
}

void fde_index_init(struct fde_index *index, struct fde_section section)
{
    struct reading reading = {.index = index, .section = section};
    Dwarf_CFI_Entry entry;

    *index = (struct fde_index){0};
    for (Dwarf_Off offset = 0, next; read_entry(&section, offset, &next, &entry) && next > offset; offset = next) {
        if (!dwarf_cfi_cie_p(&entry) && select_common(&reading, entry.fde.CIE_pointer))
            add_function(&reading, &entry.fde);
    }
    array_sort(&index->ranges, compare_starts);
}

void fde_index_fini(struct fde_index *index)
{
    array_fini(&index->commons);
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
