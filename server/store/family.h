/* A segment's families (the series of one service and type) and their series, as a selector picks them. */
#pragma once

#include "common/hash.h"
#include "server/model/selector.h"
#include "server/store/database.h"

struct family {
    uint32_t id;
    uint32_t service_id;
    char *service;
    char *type;
    char *unit;
    uint32_t flags;
    unsigned over_budget;
};

struct families {
    struct family *items;
    size_t count;
    size_t capacity;
};

/* Those whose service the selector accepts, by service. `type` may be NULL. */
void families_load(struct families *families, struct database *database, const struct selector *selector,
                   const char *type);
void families_fini(struct families *families);

struct picked_series {
    uint32_t id;
    size_t labels_begin;
    size_t labels_end;
};

/* All zero is empty. */
struct series_pick {
    ARRAY(struct picked_series) series;
    struct hash_index index;
    struct buffer labels;
    bool is_all; /* No series of the family was left out. */
};

/* Picks by the selector's matchers for labels, except those whose bit is set in `skipped`. */
void series_pick_load(struct series_pick *pick, struct database *database, uint32_t family,
                      const struct selector *selector, uint64_t skipped);
void series_pick_fini(struct series_pick *pick);
/* False if the series was not picked. */
bool series_pick_find(const struct series_pick *pick, uint32_t id, struct span *labels);

/* A bit for each matcher that only single samples can answer in this family. */
uint64_t family_sample_matchers(struct database *database, uint32_t family, const struct selector *selector);
bool family_has_sample_label(struct database *database, uint32_t family, struct span name);
