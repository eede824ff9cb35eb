/* What the kernel was doing in a stack, told by the names of its entry points. */
#pragma once

#include "server/query/call_tree.h"

/* "user", "kernel" or "interrupt"; "unknown" for lost samples and those without a stack. */
const char *kernel_context_of(const struct frames *frames, const struct frame_path *path);
bool kernel_is_context(struct span name);

/* "read"; "[entry and exit]" on the way to or from one; empty outside system calls and in interrupts. */
struct span kernel_syscall_of(const struct frames *frames, const struct frame_path *path);
