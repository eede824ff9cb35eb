/* The dashboard's files, which the build compiles in. */
#pragma once

#include "common/span.h"

struct asset {
    const char *name;
    const char *content_type;
    const uint8_t *begin;
    const uint8_t *end;
};

/* NULL if there is no such file. "/" is the page. */
const struct asset *asset_find(const char *path);
