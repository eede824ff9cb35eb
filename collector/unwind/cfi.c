#include "collector/unwind/cfi.h"

#include <dwarf.h>
#include <zlib.h>

#include "collector/unwind/cfi_translate.h"
#include "collector/unwind/fde_file.h"

#define MAX_SECTION_BYTES (128 * MIB)

struct cfi {
    const struct elf_file *file;
    uint64_t offset;        /* Of the section, whose entries are read from the file one at a time... */
    struct buffer inflated; /* ...unless it is compressed there. */
    struct fde_index functions;
    struct buffer instructions;
    struct buffer wrapped;
};

static bool inflate_section(struct span packed, struct buffer *out)
{
    struct cursor in = cursor_of(packed);
    uint64_t method = cursor_fixed(&in, 4);

    cursor_take(&in, 4);
    uLongf size = cursor_fixed(&in, 8);
    cursor_take(&in, 8); /* The alignment. */

    if (in.failed || method != ELFCOMPRESS_ZLIB || size > MAX_SECTION_BYTES ||
        uncompress(buffer_reserve(out, size), &size, in.next, in.left) != Z_OK)
        return false;
    out->len = size;
    return true;
}

static struct cfi *open_section(const struct elf_file *file, const struct elf_section *section, bool is_eh_frame)
{
    const struct elf_headers *headers = elf_file_headers(file);

    if (!section || section->size > MAX_SECTION_BYTES || headers->machine != MACHINE_ELF || !headers->is_64_bit)
        return NULL;

    struct cfi *cfi = memory_new(1, sizeof *cfi);
    struct buffer stored = {0};
    bool is_compressed = section->flags & SHF_COMPRESSED;

    cfi->file = file;
    cfi->offset = section->offset;
    if (elf_file_read(file, section->offset, section->size, &stored) &&
        (!is_compressed || inflate_section(buffer_span(&stored), &cfi->inflated))) {
        struct span bytes = buffer_span(is_compressed ? &cfi->inflated : &stored);

        fde_index_init(&cfi->functions, (struct fde_section){bytes, section->address, is_eh_frame});
    }
    buffer_fini(&stored);

    if (cfi->functions.ranges.count > 0)
        return cfi;
    cfi_close(cfi);
    return NULL;
}

/* Without section headers, the start of .eh_frame_hdr tells where .eh_frame is. It runs to a terminator. */
static bool find_eh_frame_by_segments(const struct elf_file *file, struct elf_section *section)
{
    const struct elf_headers *headers = elf_file_headers(file);
    struct buffer start = {0};

    for (size_t i = 0; i < headers->segment_count; i++) {
        const struct elf_segment *segment = &headers->segments[i];

        if (segment->type == PT_GNU_EH_FRAME && elf_file_read(file, segment->offset, 8, &start) &&
            start.data[1] == (DW_EH_PE_pcrel | DW_EH_PE_sdata4)) {
            struct cursor in = cursor_of(span_of(start.data + 4, 4));

            section->address = segment->address + 4 + (uint64_t)(int64_t)(int32_t)cursor_fixed(&in, 4);
        }
    }
    buffer_fini(&start);

    for (size_t i = 0; i < headers->segment_count && section->address != 0; i++) {
        const struct elf_segment *segment = &headers->segments[i];
        uint64_t skipped = section->address - segment->address;

        if (segment->type == PT_LOAD && skipped < segment->size) {
            section->offset = segment->offset + skipped;
            section->size = MIN(segment->size - skipped, MAX_SECTION_BYTES);
            return true;
        }
    }
    return false;
}

struct cfi *cfi_open_eh_frame(const struct elf_file *file)
{
    const struct elf_section *section = elf_file_section(file, ".eh_frame");
    struct elf_section found = {0};

    if (!section && find_eh_frame_by_segments(file, &found))
        section = &found;
    return open_section(file, section, true);
}

struct cfi *cfi_open_debug_frame(const struct elf_file *file)
{
    return open_section(file, elf_file_section(file, ".debug_frame"), false);
}

void cfi_close(struct cfi *cfi)
{
    if (!cfi)
        return;
    fde_index_fini(&cfi->functions);
    buffer_fini(&cfi->inflated);
    buffer_fini(&cfi->instructions);
    buffer_fini(&cfi->wrapped);
    free(cfi);
}

const struct fde_index *cfi_functions(const struct cfi *cfi)
{
    return &cfi->functions;
}

size_t cfi_bytes(const struct cfi *cfi)
{
    return array_bytes(&cfi->functions.ranges) + array_bytes(&cfi->functions.commons) + cfi->inflated.capacity +
           cfi->instructions.capacity + cfi->wrapped.capacity;
}

static bool wrap_entry(struct cfi *cfi, const struct fde_range *range)
{
    struct span instructions;

    if (cfi->inflated.len > 0)
        instructions = span_of(cfi->inflated.data + range->instructions_offset, range->instructions_len);
    else if (elf_file_read(cfi->file, cfi->offset + range->instructions_offset, range->instructions_len,
                           &cfi->instructions))
        instructions = buffer_span(&cfi->instructions);
    else
        return false;
    return fde_file_write(&cfi->functions.commons.items[range->common], range, instructions, &cfi->wrapped);
}

bool cfi_draft_rule(struct cfi *cfi, uint64_t address, struct unwind_draft *draft)
{
    const struct fde_range *range = fde_index_preceding(&cfi->functions, address);

    if (!range || address - range->start >= range->size || !wrap_entry(cfi, range))
        return false;

    Elf *elf = elf_memory((char *)cfi->wrapped.data, cfi->wrapped.len);
    Dwarf_CFI *table = dwarf_getcfi_elf(elf);
    Dwarf_Frame *frame = NULL;
    bool ok = dwarf_cfi_addrframe(table, address, &frame) == 0 && cfi_translate(frame, draft);

    free(frame);
    dwarf_cfi_end(table);
    elf_end(elf);
    return ok;
}
