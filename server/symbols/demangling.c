/*
 * Back-references let a short symbol stand for gigabytes of text, or for centuries of searching with no text at all.
 * libiberty cannot be asked to stop, but its callback forms are made for signal handlers and keep their state on the
 * stack. So we jump out of them: from the callback when the text is too long, and from a timer when none comes.
 */
#include "server/symbols/demangling.h"

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#define HAVE_DECL_BASENAME 1
#include <demangle.h>

#include "server/symbols/name_cache.h"

#define DEMANGLED_MAX_BYTES 4096
#define MANGLED_MAX_BYTES 4096
/* Of the thread's own time, so a busy host changes no name. A real symbol takes microseconds. */
#define PATIENCE_NS 50000000

enum escape {
    ESCAPE_NONE,
    ESCAPE_TOO_LONG,
    ESCAPE_TOO_SLOW,
};

struct demangling {
    char text[DEMANGLED_MAX_BYTES];
    size_t len;
    bool is_cut;
    sigjmp_buf escape;
    volatile sig_atomic_t may_escape;
};

static void put_piece(const char *piece, size_t len, void *context)
{
    struct demangling *demangling = context;

    if (len > sizeof demangling->text - demangling->len)
        siglongjmp(demangling->escape, ESCAPE_TOO_LONG);
    memcpy(demangling->text + demangling->len, piece, len);
    demangling->len += len;
}

static bool demangle(const char *symbol, struct demangling *demangling)
{
    switch (sigsetjmp(demangling->escape, 0)) {
    case ESCAPE_TOO_LONG:
        demangling->may_escape = false;
        demangling->is_cut = true;
        return true;
    case ESCAPE_TOO_SLOW:
        return false;
    default:
        demangling->may_escape = true;
    }

    /* Rust first, since its older mangling is also valid C++, with a hash for a last name. */
    bool ok = rust_demangle_callback(symbol, 0, put_piece, demangling);
    if (!ok) {
        demangling->len = 0;
        ok = cplus_demangle_v3_callback(symbol, DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP, put_piece, demangling);
    }
    demangling->may_escape = false;
    return ok;
}

static void on_timer(int number, siginfo_t *info, void *registers)
{
    struct demangling *demangling = info->si_value.sival_ptr;

    (void)number, (void)registers;
    if (info->si_code == SI_TIMER && demangling->may_escape)
        siglongjmp(demangling->escape, ESCAPE_TOO_SLOW);
}

/* SA_NODEFER, since the jump restores no signal mask. */
static void take_signal(void)
{
    sigaction(SIGVTALRM, &(struct sigaction){.sa_sigaction = on_timer, .sa_flags = SA_SIGINFO | SA_NODEFER}, NULL);
}

static bool demangle_on_timer(const char *symbol, struct demangling *demangling)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct sigevent event = {
        .sigev_notify = SIGEV_THREAD_ID,
        .sigev_signo = SIGVTALRM,
        .sigev_value.sival_ptr = demangling,
        ._sigev_un._tid = gettid(),
    };
    timer_t timer;

    pthread_once(&once, take_signal);
    if (timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer) != 0)
        return false;
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = PATIENCE_NS}, NULL);

    bool ok = demangle(symbol, demangling);
    timer_delete(timer);
    return ok;
}

/* A timer costs more than most symbols do. Only C++'s parameter packs and Rust's binders are worked on in silence. */
static bool needs_timer(const char *symbol)
{
    if (symbol[1] == 'R')
        return strstr(symbol, "FG") || strstr(symbol, "DG");
    return strstr(symbol, "Dp") || strstr(symbol, "sp") || strstr(symbol, "sZ");
}

/* Appends nothing if it does not demangle. */
static void put_demangled(struct span symbol, struct buffer *out)
{
    const uint8_t *at_sign = memchr(symbol.data, '@', symbol.len);
    size_t len = at_sign ? (size_t)(at_sign - symbol.data) : symbol.len;
    char mangled[MANGLED_MAX_BYTES + 1];
    struct demangling demangling = {0};

    if (len > MANGLED_MAX_BYTES)
        return;
    memcpy(mangled, symbol.data, len);
    mangled[len] = '\0';
    if (!(needs_timer(mangled) ? demangle_on_timer(mangled, &demangling) : demangle(mangled, &demangling)))
        return;

    buffer_put(out, span_of(demangling.text, demangling.len));
    if (demangling.is_cut)
        buffer_put_text(out, "...");
    buffer_put(out, span_of(symbol.data + len, symbol.len - len));
}

bool symbol_demangle(struct span symbol, struct buffer *out)
{
    size_t begin = out->len;

    if (!span_starts_with(symbol, "_Z") && !span_starts_with(symbol, "_R"))
        return false;

    if (!name_cache_find(symbol, out)) {
        put_demangled(symbol, out);
        name_cache_add(symbol, span_of(buffer_text(out) + begin, out->len - begin));
    }
    return out->len > begin;
}
