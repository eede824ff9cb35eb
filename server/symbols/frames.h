/*
 * Frames: locations as people read them. Locations that are the same function of the same module become one frame,
 * across call sites, builds, library versions and the executable's file name, so that releases merge and compare.
 */
#pragma once

#include "common/hash.h"
#include "schema/dictionary.h"

struct frame {
    uint64_t id; /* A hash of what makes it the same, so it is equal in every answer. */
    struct span name;
    struct span module;
    struct span symbol; /* As it was given, where `name` is demangled. Otherwise empty. */
    enum location_kind kind;
    bool is_unnamed;
};

struct frames {
    ARRAY(struct frame) all;
    struct hash_index index;
    struct arena text;
};

void frames_init(struct frames *frames);
void frames_fini(struct frames *frames);

/* Gives the index of each location's frame, by the location's number. The caller frees it. */
uint32_t *frames_add_locations(struct frames *frames, const struct dictionary *dictionary);
/* Gives the index of an equal frame, which is copied if there is none. */
uint32_t frames_add(struct frames *frames, const struct frame *frame);

const char *frame_kind_name(enum location_kind kind);
