/* The executable memory of one process. The kernel reports no unmapping, so a range stays until another covers it. */
#pragma once

#include "collector/code/binaries.h"
#include "collector/unwind/unwind.h"
#include "common/memory.h"

struct mapping {
    uint64_t start;
    uint64_t end;
    uint64_t offset;       /* In the file. */
    struct binary *binary; /* NULL for generated code. */
    bool is_main;          /* It belongs to the program itself, and not to a library. */
};

/* All zero is empty. It holds a reference to each binary. */
struct maps {
    ARRAY(struct mapping) mappings; /* By address, without overlaps. */
};

void maps_fini(struct maps *maps);
struct maps maps_copy(const struct maps *maps);

/* Replaces what was there, as mmap() does. */
void maps_add(struct maps *maps, struct mapping mapping);
/* NULL if nothing is mapped there. Valid until the next addition. */
const struct mapping *maps_find(const struct maps *maps, uint64_t address);

/* The image that is mapped at `address`, with that address as it was linked; NULL if there is no readable one. */
struct image *mapping_image_at(const struct mapping *mapping, uint64_t address, uint64_t *linked_address);

/* What the unwinder needs of them. */
struct unwind_rules maps_rules(struct maps *maps);
