#include "collector/unwind/fde_file.h"

#include <dwarf.h>

#include "collector/unwind/machine.h"

#define MAX_REGISTER 255
#define MAX_REMEMBERED_STATES 64
#define SECTION_NAMES "\0.eh_frame"
#define LENGTH_BYTES 4

/* All that comes before the entries. */
struct preamble {
    Elf64_Ehdr header;
    Elf64_Shdr sections[3];
    char names[16];
};

/* Signed or not. A negative one can have ten bytes, and so be too long for a varint. */
static void skip_leb128(struct cursor *in)
{
    while (cursor_fixed(in, 1) & 0x80)
        continue;
}

/* A register, a number, a block, or so many bytes (DWARF 5, section 6.4.2). NULL if it is unknown. */
static const char *operands_of(uint8_t instruction)
{
    static const char *const operands[] = {
        [DW_CFA_nop] = "",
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

static void check_operand(struct cursor *in, char kind)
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
    default:
        cursor_take(in, (size_t)(kind - '0'));
    }
}

static bool are_sane(struct span instructions)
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
            check_operand(&in, *operands);
    }
    return !in.failed;
}

static void put_signed_leb128(struct buffer *out, int64_t value)
{
    for (; value < -0x40 || value >= 0x40; value >>= 7)
        buffer_put_byte(out, (uint8_t)(value | 0x80));
    buffer_put_byte(out, value & 0x7f);
}

/* An entry starts with its length, and then the distance back to its common entry: 0 if it is one. */
static size_t begin_entry(struct buffer *out, size_t distance)
{
    size_t start = out->len;

    buffer_put_fixed(out, 0, LENGTH_BYTES);
    buffer_put_fixed(out, distance, 4);
    return start;
}

static void end_entry(struct buffer *out, size_t start, struct span instructions)
{
    buffer_put_varint(out, 0); /* No augmentation data. */
    buffer_put(out, instructions);
    while (out->len % 8 != 0)
        buffer_put_byte(out, DW_CFA_nop);

    uint32_t len = (uint32_t)(out->len - start - LENGTH_BYTES);
    memcpy(out->data + start, &len, sizeof len);
}

static struct preamble preamble_for(size_t entries_bytes)
{
    return (struct preamble){
        .header =
            {
                .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                .e_type = ET_DYN,
                .e_machine = MACHINE_ELF,
                .e_version = EV_CURRENT,
                .e_ehsize = sizeof(Elf64_Ehdr),
                .e_shoff = offsetof(struct preamble, sections),
                .e_shentsize = sizeof(Elf64_Shdr),
                .e_shnum = 3,
                .e_shstrndx = 1,
            },
        .sections[1] = {.sh_type = SHT_STRTAB,
                        .sh_offset = offsetof(struct preamble, names),
                        .sh_size = sizeof SECTION_NAMES},
        .sections[2] = {.sh_name = 1,
                        .sh_type = SHT_PROGBITS,
                        .sh_offset = sizeof(struct preamble),
                        .sh_size = entries_bytes},
        .names = SECTION_NAMES,
    };
}

bool fde_file_write(const struct fde_common *common, const struct fde_range *range, struct span instructions,
                    struct buffer *out)
{
    struct span common_instructions = span_of(common->instructions, common->instructions_len);

    if (!are_sane(common_instructions) || !are_sane(instructions))
        return false;

    out->len = 0;
    buffer_reserve(out, sizeof(struct preamble));
    out->len = sizeof(struct preamble);

    size_t first = begin_entry(out, 0);
    buffer_put_byte(out, 1); /* The version. */
    buffer_put_text(out, common->is_signal_frame ? "zS" : "z");
    buffer_put_byte(out, '\0');
    buffer_put_varint(out, common->code_alignment);
    put_signed_leb128(out, common->data_alignment);
    buffer_put_byte(out, common->return_register);
    end_entry(out, first, common_instructions);

    size_t second = begin_entry(out, out->len + LENGTH_BYTES - first);
    buffer_put_fixed(out, range->start, 8);
    buffer_put_fixed(out, range->size, 8);
    end_entry(out, second, instructions);

    struct preamble preamble = preamble_for(out->len - first);
    memcpy(out->data, &preamble, sizeof preamble);
    return true;
}
