#include "server/model/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "common/memory.h"

#define SOURCE_MAX_BYTES 4096
/*
 * Steps are counted by a callout, because PCRE2's own limit starts again at each position of each text. These allow
 * some tens of milliseconds for one text, and about a second in all beyond what an ordinary pattern needs for a byte.
 */
#define STEPS_PER_MATCH 1000000
#define STEPS_IN_ALL 50000000
#define STEPS_PER_BYTE 32
/* One step may scan a whole text, so their number alone does not bound the time. */
#define STEPS_BETWEEN_CHECKS 256
#define HEAP_LIMIT_KIB 4096

struct pattern {
    pcre2_code *code;
    pcre2_match_data *match;
    pcre2_match_context *limits;
    const struct deadline *deadline;
    uint64_t steps;
    uint64_t bytes;
    uint64_t last_step; /* That the present match may take. */
    bool gave_up;
};

static int count_step(pcre2_callout_block *block, void *context)
{
    struct pattern *pattern = context;
    struct error ignored;

    (void)block;
    if (++pattern->steps % STEPS_BETWEEN_CHECKS == 0 && !deadline_check(pattern->deadline, &ignored))
        return PCRE2_ERROR_CALLOUT;
    return pattern->steps > pattern->last_step ? PCRE2_ERROR_CALLOUT : 0;
}

static uint32_t options_of(unsigned flags)
{
    uint32_t options = PCRE2_UTF | PCRE2_MATCH_INVALID_UTF;

    options |= flags & PATTERN_WHOLE ? PCRE2_ANCHORED | PCRE2_ENDANCHORED : 0;
    options |= flags & PATTERN_LITERAL ? PCRE2_LITERAL : PCRE2_NEVER_BACKSLASH_C | PCRE2_AUTO_CALLOUT;
    options |= flags & PATTERN_ANY_CASE ? PCRE2_CASELESS : 0;
    return options;
}

struct pattern *pattern_new(struct span source, unsigned flags, size_t *position, struct error *err)
{
    if (source.len > SOURCE_MAX_BYTES) {
        *position = SOURCE_MAX_BYTES;
        error_set(err, ERROR_INVALID, "a pattern is at most %d bytes long", SOURCE_MAX_BYTES);
        return NULL;
    }

    int status;
    pcre2_code *code = pcre2_compile(source.len ? source.data : (PCRE2_SPTR) "", source.len, options_of(flags), &status,
                                     position, NULL);
    if (!code) {
        PCRE2_UCHAR message[160];

        pcre2_get_error_message(status, message, sizeof message);
        error_set(err, ERROR_INVALID, "invalid pattern: %s", (const char *)message);
        return NULL;
    }

    struct pattern *pattern = memory_new(1, sizeof *pattern);
    pattern->code = code;
    pattern->match = pcre2_match_data_create(1, NULL);
    pattern->limits = pcre2_match_context_create(NULL);
    if (!pattern->match || !pattern->limits)
        abort();
    pcre2_set_callout(pattern->limits, count_step, pattern);
    pcre2_set_heap_limit(pattern->limits, HEAP_LIMIT_KIB);
    return pattern;
}

void pattern_free(struct pattern *pattern)
{
    if (!pattern)
        return;
    pcre2_match_context_free(pattern->limits);
    pcre2_match_data_free(pattern->match);
    pcre2_code_free(pattern->code);
    free(pattern);
}

void pattern_set_deadline(struct pattern *pattern, const struct deadline *deadline)
{
    pattern->deadline = deadline;
}

bool pattern_matches(struct pattern *pattern, struct span text)
{
    if (pattern->gave_up)
        return false;

    pattern->bytes += text.len + 1;
    pattern->last_step = MIN(pattern->steps + STEPS_PER_MATCH, STEPS_IN_ALL + pattern->bytes * STEPS_PER_BYTE);
    int status = pcre2_match(pattern->code, text.len ? text.data : (PCRE2_SPTR) "", text.len, 0, 0, pattern->match,
                             pattern->limits);
    pattern->gave_up = status < PCRE2_ERROR_NOMATCH;
    return status >= 0;
}

bool pattern_check(const struct pattern *pattern, struct error *err)
{
    if (!pattern->gave_up)
        return true;
    return deadline_check(pattern->deadline, err) &&
           error_set(err, ERROR_INVALID, "the pattern takes too long to match; avoid nested repeats such as (a+)+");
}
