/* The running kernel's functions, as they were when it was asked. */
#pragma once

#include <stdio.h>

#include "collector/code/image.h"

struct kernel;

/* From /proc/kallsyms and /sys/kernel/notes. Where their addresses are hidden, it knows no functions. */
struct kernel *kernel_open(void);
/* From text in the format of /proc/kallsyms. */
struct kernel *kernel_read(FILE *symbols);
void kernel_free(struct kernel *kernel);

/* The address of _stext, which differs from boot to boot; 0 if it is hidden. */
uint64_t kernel_base(const struct kernel *kernel);
const char *kernel_build_id(const struct kernel *kernel);
/* The name is valid until the next call. */
bool kernel_function_at(struct kernel *kernel, uint64_t address, struct image_function *function);
