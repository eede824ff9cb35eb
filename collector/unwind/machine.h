/* All that the collector knows of the processor. */
#pragma once

#ifndef __x86_64__
#error "The collector supports only x86-64."
#endif

#include <asm/perf_regs.h>
#include <elf.h>

#include "common/cursor.h"

#define MACHINE_NAME "x86_64"
#define MACHINE_ELF EM_X86_64
#define MACHINE_PAGE_BYTES 4096
#define MACHINE_SYSCALL_BYTES 2

/* As DWARF numbers them (System V psABI, "DWARF Register Number Mapping"). */
enum machine_register {
    REGISTER_RAX,
    REGISTER_RDX,
    REGISTER_RCX,
    REGISTER_RBX,
    REGISTER_RSI,
    REGISTER_RDI,
    REGISTER_FP,
    REGISTER_SP,
    REGISTER_R8,
    REGISTER_R11 = 11,
    REGISTER_R12,
    REGISTER_PC = 16,
    REGISTER_COUNT,
};

#define REGISTER_BIT(number) (UINT32_C(1) << (number))
#define REGISTERS_ALL (REGISTER_BIT(REGISTER_COUNT) - 1)
/* What a call leaves as it was: rbx, rbp and r12 to r15. */
#define REGISTERS_PRESERVED (REGISTER_BIT(REGISTER_RBX) | REGISTER_BIT(REGISTER_FP) | UINT32_C(0xf) << REGISTER_R12)

/* Relative to the caller's stack pointer: where a call leaves its return address, and a prologue the old rbp. */
#define MACHINE_RETURN_ADDRESS_OFFSET (-8)
#define MACHINE_SAVED_FP_OFFSET (-16)

struct registers {
    uint64_t values[REGISTER_COUNT];
    uint32_t known; /* A bit for each. */
    bool in_syscall;
};

/* ax to flags, and r8 to r15. */
#define MACHINE_PERF_REGISTERS (((UINT64_C(2) << PERF_REG_X86_FLAGS) - 1) | UINT64_C(0xff) << PERF_REG_X86_R8)

static inline void machine_read_perf_registers(struct cursor *in, struct registers *registers)
{
    static const uint8_t first[] = {REGISTER_RAX, REGISTER_RBX, REGISTER_RCX, REGISTER_RDX, REGISTER_RSI,
                                    REGISTER_RDI, REGISTER_FP,  REGISTER_SP,  REGISTER_PC};
    uint64_t *values = registers->values;

    for (size_t i = 0; i < sizeof first; i++)
        values[first[i]] = cursor_fixed(in, 8);
    uint64_t flags = cursor_fixed(in, 8);
    for (size_t i = REGISTER_R8; i < REGISTER_PC; i++)
        values[i] = cursor_fixed(in, 8);

    registers->known = REGISTERS_ALL;
    /* The `syscall` instruction leaves these two copies behind. */
    registers->in_syscall = values[REGISTER_RCX] == values[REGISTER_PC] && values[REGISTER_R11] == flags;
}

/* Where `code`, which lies at `address`, goes if it is nothing but `[endbr64] jmp target`. */
static inline bool machine_decode_jump(struct span code, uint64_t address, uint64_t *target)
{
    struct cursor in = cursor_of(code);

    if (span_starts_with(code, "\xf3\x0f\x1e\xfa"))
        cursor_take(&in, 4);
    if (cursor_fixed(&in, 1) != 0xe9)
        return false;
    *target = address + code.len + (uint64_t)(int64_t)(int32_t)cursor_fixed(&in, 4);
    return !in.failed && in.left == 0;
}
