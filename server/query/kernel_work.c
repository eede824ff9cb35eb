#include "server/query/kernel_work.h"

static const char *const interrupt_entries[] = {
    "asm_sysvec_",  "asm_common_interrupt", "asm_exc_nmi", "sysvec_",     "common_interrupt", "apic_timer_interrupt",
    "__do_softirq", "handle_softirqs",      "el1h_64_irq", "el0t_64_irq", "gic_handle_irq",   "ret_from_intr",
};
static const char *const syscall_entries[] = {"entry_SYSCALL", "do_syscall_64", "el0_svc", "syscall_return_via_sysret"};
static const char *const syscall_prefixes[] = {"__x64_sys_",   "__ia32_sys_", "__ia32_compat_sys_", "__arm64_sys_",
                                               "__riscv_sys_", "__se_sys_",   "__do_sys_"};

/* Finds the outermost kernel frame whose name has one of the prefixes, and gives the rest of that name. */
static bool find_prefix(const struct frames *frames, const struct frame_path *path, const char *const *prefixes,
                        size_t prefix_count, struct span *rest)
{
    for (size_t i = 0; i < path->count; i++) {
        const struct frame *frame = &frames->all.items[path->items[i]];

        for (size_t k = 0; frame->kind == LOCATION_KERNEL && k < prefix_count; k++) {
            if (span_starts_with(frame->name, prefixes[k])) {
                *rest = span_of(frame->name.data + strlen(prefixes[k]), frame->name.len - strlen(prefixes[k]));
                return true;
            }
        }
    }
    return false;
}

static bool is_in_interrupt(const struct frames *frames, const struct frame_path *path)
{
    struct span rest;

    return find_prefix(frames, path, interrupt_entries, COUNT_OF(interrupt_entries), &rest);
}

const char *kernel_context_of(const struct frames *frames, const struct frame_path *path)
{
    if (is_in_interrupt(frames, path))
        return "interrupt";

    for (size_t i = path->count; i-- > 0;) {
        enum location_kind kind = frames->all.items[path->items[i]].kind;

        if (kind < LOCATION_TRUNCATED)
            return kind == LOCATION_KERNEL ? "kernel" : "user";
    }
    return "unknown";
}

bool kernel_is_context(struct span name)
{
    return span_is(name, "user") || span_is(name, "kernel") || span_is(name, "interrupt") || span_is(name, "unknown");
}

struct span kernel_syscall_of(const struct frames *frames, const struct frame_path *path)
{
    struct span rest;

    if (is_in_interrupt(frames, path))
        return (struct span){0};
    if (find_prefix(frames, path, syscall_prefixes, COUNT_OF(syscall_prefixes), &rest))
        return rest;
    if (find_prefix(frames, path, syscall_entries, COUNT_OF(syscall_entries), &rest))
        return span_of_text("[entry and exit]");
    return (struct span){0};
}
