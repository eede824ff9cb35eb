/*
 * Selectors: `{service="api",host=~"web-.*"}`. A label that is absent has the empty value, and a pattern has to match
 * a whole value. `api{...}` is short for `{service="api",...}`. Not for two threads at once.
 */
#pragma once

#include "common/buffer.h"
#include "common/memory.h"
#include "server/model/pattern.h"

#define SELECTOR_MAX_MATCHERS 64

struct matcher {
    struct buffer name;
    struct buffer value;
    struct pattern *pattern; /* NULL for = and !=. */
    bool negated;
};

/* All zero matches everything. */
struct selector {
    ARRAY(struct matcher) matchers;
};

/* On failure, `position` is the byte of `text` at which the fault lies. Call selector_fini() either way. */
bool selector_parse(struct selector *selector, const char *text, size_t *position, struct error *err);
void selector_fini(struct selector *selector);
/* Its patterns borrow it. */
void selector_set_deadline(struct selector *selector, const struct deadline *deadline);

bool selector_is_label_name(const char *text);
/* Appends `name="value"`, as selector_parse() reads it. */
void matcher_put_equal(struct buffer *out, struct span name, struct span value);

bool matcher_accepts(const struct matcher *matcher, struct span value);
bool matcher_is_for_service(const struct matcher *matcher);
bool selector_accepts_service(const struct selector *selector, struct span service);
/* Fails if a pattern gave up on some value. Ask before trusting the results. */
bool selector_check(const struct selector *selector, struct error *err);
