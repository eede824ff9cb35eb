/* Rules by address. Even a big program has few distinct ones, so each is kept once. All zero is empty. */
#pragma once

#include "collector/unwind/rule.h"
#include "common/hash.h"
#include "common/memory.h"

struct cached_rule {
    uint64_t address;
    const struct unwind_rule *rule;
};

struct rule_cache {
    ARRAY(struct cached_rule) addresses;
    struct hash_index address_index;
    ARRAY(struct unwind_rule *) rules;
    struct hash_index rule_index;
    size_t rule_bytes;
};

void rule_cache_fini(struct rule_cache *cache);
size_t rule_cache_bytes(const struct rule_cache *cache);

/* `*rule` may be NULL: that an address has no rule is worth knowing too. Rules are valid until the next addition. */
bool rule_cache_find(const struct rule_cache *cache, uint64_t address, const struct unwind_rule **rule);
/* Gives the cache's own copy of `rule`, which may be NULL. A full cache starts again from nothing. */
const struct unwind_rule *rule_cache_add(struct rule_cache *cache, uint64_t address, const struct unwind_rule *rule);
