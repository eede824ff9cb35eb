#include "collector/unwind/cfi.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gelf.h>

#include "collector/unwind/cfi_translate.h"

#define MAX_SECTION_BYTES (128 * MIB)

struct cfi {
    Elf *elf;
    Dwarf *dwarf; /* Only for .debug_frame; it owns `table`. */
    Dwarf_CFI *table;
    size_t whole_file_bytes;
    struct fde_index functions;
    uint8_t *checked; /* A bit for each function that was found sane. */
};

/* libelf leaks the section names if their header wrongly says that they are compressed. */
static void mend_section_names(Elf *elf)
{
    size_t index;
    GElf_Shdr header;

    if (elf_getshdrstrndx(elf, &index) == 0 && gelf_getshdr(elf_getscn(elf, index), &header)) {
        header.sh_flags = 0;
        gelf_update_shdr(elf_getscn(elf, index), &header);
    }
}

static struct cfi *begin(const struct elf_file *file)
{
    const struct elf_headers *headers = elf_file_headers(file);
    Elf *elf = headers->machine == MACHINE_ELF && headers->is_64_bit ? elf_file_begin(file) : NULL;

    if (!elf)
        return NULL;

    struct cfi *cfi = memory_new(1, sizeof *cfi);
    cfi->elf = elf;
    mend_section_names(elf);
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

static bool has_search_table(const struct elf_file *file)
{
    const struct elf_headers *headers = elf_file_headers(file);

    for (size_t i = 0; i < headers->segment_count; i++) {
        if (headers->segments[i].type == PT_GNU_EH_FRAME)
            return true;
    }
    return false;
}

struct cfi *cfi_open_eh_frame(const struct elf_file *file)
{
    const struct elf_section *section = elf_file_section(file, ".eh_frame");
    uint64_t size = section ? section->size : elf_file_headers(file)->file_size;
    struct cfi *cfi = size <= MAX_SECTION_BYTES && (section || has_search_table(file)) ? begin(file) : NULL;

    if (!cfi)
        return NULL;

    /* Without the section, libdw has libelf read the whole file, which then leaks whatever it had read before. */
    if (!section)
        elf_rawfile(cfi->elf, &cfi->whole_file_bytes);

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
    return MAX(cfi->functions.section.data->d_size, cfi->whole_file_bytes) +
           array_bytes(&cfi->functions.ranges) * 3 / 2;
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

    if (!has_sane_entry(cfi, address) || dwarf_cfi_addrframe(cfi->table, address, &frame) != 0)
        return NULL;

    const struct unwind_rule *rule = cfi_translate(frame, arena);
    free(frame);
    return rule;
}
