/*
 * demo [SECONDS]: a toy shop that keeps about half a core busy. Two threads answer searches, checkouts and requests
 * for thumbnails, in a mix that drifts over a minute or two; a third compacts the journal and rebuilds the index.
 */
#include <ctype.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/random.h"
#include "tests/workloads/workload.h"

#define PRODUCTS 1500
#define TITLE_BYTES 32
#define BODY_BYTES 32768
#define IMAGE_SIDE 160
#define JOURNAL_BYTES (1 << 20)

struct product {
    char title[TITLE_BYTES];
    double price;
};

struct match {
    const struct product *product;
    double score;
};

struct worker {
    const char *name;
    void (*step)(struct worker *);
    double duty; /* The share of a core that it aims for. */
    pthread_t thread;
    struct random random;
    int journal;
    uint64_t digest;
    char body[BODY_BYTES];
    size_t body_len;
    struct match matches[PRODUCTS];
    float image[2][IMAGE_SIDE * IMAGE_SIDE];
};

static struct product catalogue[PRODUCTS];
static double deadline = INFINITY;

/* JSON */

FRAME static const char *json_parse_string(const char *at, uint64_t *hash)
{
    for (at++; *at != '"'; at++)
        *hash = (*hash ^ (uint64_t)tolower(*at)) * 0x100000001b3U;
    return at + 1;
}

FRAME static const char *json_parse_number(const char *at, uint64_t *hash)
{
    char *end;

    *hash += (uint64_t)strtod(at, &end);
    return end;
}

FRAME static const char *json_parse_value(const char *at, uint64_t *hash);

FRAME static const char *json_parse_object(const char *at, uint64_t *hash)
{
    while (*at != '}')
        at = json_parse_value(json_parse_string(at + 1, hash) + 1, hash);
    return at + 1;
}

FRAME static const char *json_parse_array(const char *at, uint64_t *hash)
{
    while (*at != ']')
        at = json_parse_value(at + 1, hash);
    return at + 1;
}

FRAME static const char *json_parse_value(const char *at, uint64_t *hash)
{
    switch (*at) {
    case '{':
        return json_parse_object(at, hash);
    case '[':
        return json_parse_array(at, hash);
    case '"':
        return json_parse_string(at, hash);
    default:
        return json_parse_number(at, hash);
    }
}

FRAME static void json_render_products(struct worker *worker, size_t count)
{
    char *out = stpcpy(worker->body, "{\"items\":[");

    for (size_t i = 0; i < count; i++) {
        const struct product *product = &catalogue[random_below(&worker->random, PRODUCTS)];

        out += sprintf(out, "%s{\"title\":\"%s\",\"cents\":%d,\"sizes\":[%zu,%zu]}", i ? "," : "", product->title,
                       (int)(product->price * 100), i % 7, i % 13);
    }
    worker->body_len = (size_t)(stpcpy(out, "]}") - worker->body);
}

/* Hashing, compression and the journal */

FRAME static uint32_t crc32(const void *data, size_t len)
{
    uint32_t crc = ~0U;

    for (size_t i = 0; i < len; i++) {
        crc ^= ((const uint8_t *)data)[i];
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (0xedb88320U & -(crc & 1));
    }
    return ~crc;
}

FRAME static uint64_t derive_key(uint64_t secret, int rounds)
{
    struct random mixer = {secret};

    for (int i = 0; i < rounds; i++)
        mixer.state ^= random_next(&mixer);
    return mixer.state;
}

FRAME static size_t lz_longest_match(const char *text, size_t at, size_t len)
{
    size_t best = 1;

    for (size_t from = at > 96 ? at - 96 : 0; from < at; from++) {
        size_t same = 0;

        while (at + same < len && text[from + same] == text[at + same])
            same++;
        best = same > best ? same : best;
    }
    return best;
}

FRAME static size_t lz_compress(const char *text, size_t len)
{
    size_t tokens = 0;

    for (size_t at = 0; at < len; tokens++)
        at += lz_longest_match(text, at, len);
    return tokens;
}

FRAME static void journal_append(struct worker *worker)
{
    worker->digest += crc32(worker->body, worker->body_len);
    for (size_t at = 0; at < worker->body_len; at += 128) {
        if (pwrite(worker->journal, worker->body + at, 128, (off_t)random_below(&worker->random, JOURNAL_BYTES)) < 0)
            abort();
    }
}

/* Requests */

FRAME static int edit_distance(const char *a, const char *b)
{
    int row[TITLE_BYTES + 1];
    int len = (int)strlen(b);

    for (int k = 0; k <= len; k++)
        row[k] = k;
    for (; *a; a++) {
        int diagonal = row[0]++;

        for (int k = 1; k <= len; k++) {
            int edited = 1 + (row[k] < row[k - 1] ? row[k] : row[k - 1]);
            int replaced = diagonal + (*a != b[k - 1]);

            diagonal = row[k];
            row[k] = replaced < edited ? replaced : edited;
        }
    }
    return row[len];
}

FRAME static void score_products(struct worker *worker, const char *query)
{
    for (size_t i = 0; i < PRODUCTS; i++) {
        const struct product *product = &catalogue[i];

        worker->matches[i] = (struct match){product, edit_distance(query, product->title) + log(product->price)};
    }
}

FRAME static int compare_scores(const void *a, const void *b)
{
    double difference = ((const struct match *)a)->score - ((const struct match *)b)->score;

    return (difference > 0) - (difference < 0);
}

FRAME static void rank_matches(struct worker *worker)
{
    qsort(worker->matches, PRODUCTS, sizeof *worker->matches, compare_scores);
}

FRAME static void handle_search(struct worker *worker)
{
    score_products(worker, catalogue[random_below(&worker->random, PRODUCTS)].title);
    rank_matches(worker);
    json_render_products(worker, 200);
}

FRAME static void parse_cart(struct worker *worker)
{
    json_render_products(worker, 300);
    for (int pass = 0; pass < 5; pass++)
        json_parse_value(worker->body, &worker->digest);
}

FRAME static void authorise_payment(struct worker *worker)
{
    worker->digest = derive_key(worker->digest, 90000);
}

FRAME static void handle_checkout(struct worker *worker)
{
    parse_cart(worker);
    authorise_payment(worker);
    journal_append(worker);
}

FRAME static void image_decode(float *image, float seed)
{
    for (int i = 0; i < IMAGE_SIDE * IMAGE_SIDE; i++)
        image[i] = powf(1.5F + sinf(seed + (float)i * 0.01F), 2.2F);
}

FRAME static void image_blur(const float *from, float *to, int stride)
{
    for (int i = 4 * stride; i < IMAGE_SIDE * IMAGE_SIDE - 4 * stride; i++) {
        to[i] = 0;
        for (int k = -4; k <= 4; k++)
            to[i] += from[i + k * stride] / 9;
    }
}

FRAME static void handle_thumbnail(struct worker *worker)
{
    image_decode(worker->image[0], (float)random_below(&worker->random, 100));
    image_blur(worker->image[0], worker->image[1], 1);
    image_blur(worker->image[1], worker->image[0], IMAGE_SIDE);
}

FRAME static void route_request(struct worker *worker)
{
    double now = seconds_on(CLOCK_MONOTONIC);
    double draw = (double)random_below(&worker->random, 1000) / 1000;

    if (draw < 0.4 + 0.2 * sin(now / 11))
        handle_search(worker);
    else if (draw < 0.8 + 0.15 * sin(now / 17))
        handle_checkout(worker);
    else
        handle_thumbnail(worker);
}

FRAME static void send_response(struct worker *worker)
{
    worker->digest += lz_compress(worker->body, worker->body_len / 2);
}

FRAME static void serve_request(struct worker *worker)
{
    route_request(worker);
    send_response(worker);
}

/* Housekeeping */

FRAME static void compact_journal(struct worker *worker)
{
    json_render_products(worker, 300);
    worker->digest += lz_compress(worker->body, worker->body_len);
    journal_append(worker);
    if (ftruncate(worker->journal, 0) != 0)
        abort();
}

FRAME static int compare_titles(const void *a, const void *b)
{
    return strcasecmp(*(char *const *)a, *(char *const *)b);
}

FRAME static void rebuild_index(void)
{
    char *titles[PRODUCTS];

    for (size_t i = 0; i < PRODUCTS; i++)
        titles[i] = strdup(catalogue[i].title);
    qsort(titles, PRODUCTS, sizeof *titles, compare_titles);
    for (size_t i = 0; i < PRODUCTS; i++)
        free(titles[i]);
}

FRAME static void keep_house(struct worker *worker)
{
    compact_journal(worker);
    rebuild_index();
}

FRAME static void *run_worker(void *argument)
{
    struct worker *worker = argument;

    pthread_setname_np(pthread_self(), worker->name);
    worker->journal = memfd_create("journal", 0);
    while (seconds_on(CLOCK_MONOTONIC) < deadline) {
        double duty = worker->duty * (1 + 0.3 * sin(seconds_on(CLOCK_MONOTONIC) / 7));
        double before = seconds_on(CLOCK_THREAD_CPUTIME_ID);

        worker->step(worker);
        usleep((useconds_t)((seconds_on(CLOCK_THREAD_CPUTIME_ID) - before) * (1 / duty - 1) * 1e6));
    }
    return NULL;
}

static void fill_catalogue(void)
{
    static const char *const kinds[] = {"kettle", "lantern", "blanket", "compass", "notebook", "satchel", "teapot"};
    static const char *const styles[] = {"Copper", "Woollen", "Folding", "Antique", "Pocket"};
    struct random random = {1};

    for (size_t i = 0; i < PRODUCTS; i++) {
        snprintf(catalogue[i].title, TITLE_BYTES, "%s %s %zu", styles[random_below(&random, 5)],
                 kinds[random_below(&random, 7)], i);
        catalogue[i].price = 1 + (double)random_below(&random, 20000) / 100;
    }
}

int main(int argc, char **argv)
{
    static struct worker workers[] = {
        {.name = "http-1", .step = serve_request, .duty = 0.22, .random = {1}},
        {.name = "http-2", .step = serve_request, .duty = 0.22, .random = {2}},
        {.name = "housekeeper", .step = keep_house, .duty = 0.09, .random = {3}},
    };
    size_t count = sizeof workers / sizeof *workers;

    if (argc > 1)
        deadline = seconds_on(CLOCK_MONOTONIC) + strtod(argv[1], NULL);
    fill_catalogue();

    for (size_t i = 0; i < count; i++) {
        if (pthread_create(&workers[i].thread, NULL, run_worker, &workers[i]) != 0)
            return 1;
    }
    for (size_t i = 0; i < count; i++)
        pthread_join(workers[i].thread, NULL);
    return 0;
}
