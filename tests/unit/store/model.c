#include "tests/unit/store/model.h"

#include <stdio.h>

#include "common/json.h"
#include "tests/unit/unit.h"

#define END_OF_TIME_US (100000 * US_PER_DAY)

struct line {
    char *key;
    uint64_t count;
};

struct answer {
    struct question question;
    struct selector selector;
    struct dictionary *stacks;
    ARRAY(struct line) lines;
};

/* A fact or a row, as far as its line can tell. */
struct subject {
    const char *service;
    const char *type;
    struct period period;
    int64_t time_us;
    uint32_t leaf_offset;
    const struct fact *fact;
    const struct store_row *row;
};

static struct span label_of_fact(const struct fact *fact, struct span name, struct label_digits *digits)
{
    if (span_is(name, "tid") && fact->tid) {
        snprintf(digits->text, sizeof digits->text, "%u", fact->tid);
        return span_of_text(digits->text);
    }
    return span_of_text(span_is(name, "service")               ? fact->service
                        : span_is(name, "host")                ? fact->host
                        : span_is(name, "span")                ? fact->span
                        : span_is(name, "thread") && fact->tid ? fact->thread
                        : span_is(name, "pid") && fact->tid    ? "1"
                                                               : NULL);
}

static bool fact_matches(const struct fact *fact, const struct selector *selector, const char *type)
{
    struct label_digits digits;

    for (size_t i = 0; i < selector->matchers.count; i++) {
        const struct matcher *matcher = &selector->matchers.items[i];

        if (!matcher_accepts(matcher, label_of_fact(fact, buffer_span(&matcher->name), &digits)))
            return false;
    }
    return !type || strcmp(type, fact->type) == 0;
}

static void put_label(struct buffer *key, const struct subject *subject, const char *name)
{
    struct label_digits digits;
    struct span value = subject->fact ? label_of_fact(subject->fact, span_of_text(name), &digits)
                                      : store_row_label(subject->row, span_of_text(name), &digits);

    buffer_printf(key, " %s=%.*s", name, SPAN_FORMAT(value));
}

static void add_line(struct answer *answer, const struct subject *subject, const char *stack, uint64_t count)
{
    const struct question *question = &answer->question;
    bool with_amounts = question->grain != STORE_SERIES_ONLY;
    struct buffer key = {0};

    buffer_printf(&key, "%s %s", subject->service, subject->type);
    if (question->grain != STORE_BY_SERVICE)
        put_label(&key, subject, "host");
    if (question->label)
        put_label(&key, subject, question->label);
    if (question->grain == STORE_BY_SAMPLE) {
        put_label(&key, subject, "tid");
        put_label(&key, subject, "thread");
        put_label(&key, subject, "span");
        buffer_printf(&key, " at %lld +%u", (long long)subject->time_us, subject->leaf_offset);
    }
    if (with_amounts && question->step_us)
        buffer_printf(&key, " step %lld", (long long)(subject->time_us / question->step_us));
    if (with_amounts)
        buffer_printf(&key, " %llu/%u %s", (unsigned long long)subject->period.numerator, subject->period.denominator,
                      question->totals_only ? "*" : stack);

    if (count > 0 || !with_amounts)
        *array_push(&answer->lines) = (struct line){memory_copy_text(buffer_text(&key)), with_amounts ? count : 0};
    buffer_fini(&key);
}

static struct answer begin_answer(struct question question)
{
    struct answer answer = {.question = question};
    struct error err;
    size_t position;

    if (question.until_us == 0)
        answer.question.until_us = END_OF_TIME_US;
    if (question.selector)
        assert_ok(selector_parse(&answer.selector, question.selector, &position, &err), &err);
    return answer;
}

static int compare_lines(const void *a, const void *b)
{
    return strcmp(((const struct line *)a)->key, ((const struct line *)b)->key);
}

static char *end_answer(struct answer *answer, const struct coverage *gauge_slots)
{
    uint64_t readings = coverage_count(gauge_slots, 0, END_OF_TIME_US);
    struct buffer text = {0};
    unsigned __int128 sum = 0;

    array_sort(&answer->lines, compare_lines);
    for (size_t i = 0; i < answer->lines.count; i++) {
        struct line *line = &answer->lines.items[i];

        sum += line->count;
        if (i + 1 == answer->lines.count || compare_lines(line, line + 1) != 0) {
            buffer_printf(&text, "%s = ", line->key);
            json_put_digits(&text, sum);
            buffer_put_byte(&text, '\n');
            sum = 0;
        }
        free(line->key);
    }
    if (readings > 0 && answer->question.grain != STORE_SERIES_ONLY)
        buffer_printf(&text, "gauges in %llu slots\n", (unsigned long long)readings);

    array_fini(&answer->lines);
    selector_fini(&answer->selector);
    buffer_text(&text);
    return (char *)text.data;
}

char *model_answer(const struct facts *facts, struct question question)
{
    struct answer answer = begin_answer(question);
    struct coverage gauge_slots = {0};

    for (size_t i = 0; i < facts->count; i++) {
        const struct fact *fact = &facts->items[i];
        struct subject subject = {fact->service,     fact->type, fact->period, fact->time_us,
                                  fact->leaf_offset, fact,       NULL};

        if (fact->time_us < question.from_us || fact->time_us >= answer.question.until_us ||
            !fact_matches(fact, &answer.selector, question.type))
            continue;
        add_line(&answer, &subject, fact->stack, fact->count);
        if (fact->flags & SERIES_GAUGE)
            coverage_add(&gauge_slots, fact->time_us / SLOT_US);
    }

    char *text = end_answer(&answer, &gauge_slots);
    coverage_fini(&gauge_slots);
    return text;
}

static void put_stack(struct buffer *out, const struct dictionary *dictionary, uint32_t id)
{
    if (id == 0)
        return;

    struct node node = dictionary_nodes(dictionary)[id];
    struct location location = dictionary_locations(dictionary)[node.location];

    put_stack(out, dictionary, node.parent);
    buffer_put_text(out, node.parent ? ";" : "");
    buffer_put(out, location.kind == LOCATION_OVER_BUDGET ? span_of_text("[over budget]")
                                                          : dictionary_strings(dictionary)[location.function]);
}

static bool visit_row(void *context, const struct store_row *row, struct error *err)
{
    struct answer *answer = context;
    struct subject subject = {
        row->service, row->type, row->period, row->time_us, row->sample ? row->sample->leaf_offset : 0, NULL, row};
    struct buffer stack = {0};

    (void)err;
    if (!answer->stacks)
        add_line(answer, &subject, "", row->count);
    for (size_t i = 0; i < row->stack_count; i++) {
        stack.len = 0;
        put_stack(&stack, answer->stacks, row->stacks[i].stack);
        add_line(answer, &subject, buffer_text(&stack), row->stacks[i].count);
    }
    buffer_fini(&stack);
    return true;
}

char *store_answer(struct store *store, struct question question, struct store_notes *notes, struct error *err)
{
    struct answer answer = begin_answer(question);
    struct store_notes own_notes;
    struct store_query query = {
        .selector = &answer.selector,
        .type = question.type,
        .from_us = question.from_us,
        .until_us = answer.question.until_us,
        .grain = question.grain,
        .label = question.label,
        .step_us = question.step_us,
    };

    if (!question.totals_only && question.grain != STORE_SERIES_ONLY)
        query.stacks = answer.stacks = dictionary_new();

    bool ok = store_read(store, &query, visit_row, &answer, &own_notes, err);
    char *text = end_answer(&answer, &own_notes.gauge_slots);

    dictionary_free(answer.stacks);
    if (notes && ok)
        *notes = own_notes;
    else
        store_notes_fini(&own_notes);
    if (ok)
        return text;
    free(text);
    return NULL;
}

void model_delete(struct facts *facts, const struct selector *selector, const char *type)
{
    size_t kept = 0;

    for (size_t i = 0; i < facts->count; i++) {
        if (!fact_matches(&facts->items[i], selector, type))
            facts->items[kept++] = facts->items[i];
    }
    facts->count = kept;
}
