/* A user's regular expression (PCRE2), with a bound on the work that it may take. Not for two threads at once. */
#pragma once

#include "common/span.h"
#include "server/model/deadline.h"

enum pattern_flag {
    PATTERN_WHOLE = 1, /* It has to match all of the text. */
    PATTERN_LITERAL = 2,
    PATTERN_ANY_CASE = 4,
};

struct pattern;

/* On failure, `position` is the byte of `source` at which the fault lies. */
struct pattern *pattern_new(struct span source, unsigned flags, size_t *position, struct error *err);
void pattern_free(struct pattern *pattern);
/* Borrows it. */
void pattern_set_deadline(struct pattern *pattern, const struct deadline *deadline);

/* A match that runs past the bound or the deadline gives false, and so does every later one, at once. */
bool pattern_matches(struct pattern *pattern, struct span text);
/* Fails if that happened. Ask before trusting the results. */
bool pattern_check(const struct pattern *pattern, struct error *err);
