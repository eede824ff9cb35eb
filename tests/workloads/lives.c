/* lives SCRIPT SECONDS [PATH]...: starts threads, processes and libraries, each of which uses that much CPU time. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

#define IDLE_THREADS 500

static double seconds;
static char **paths;

/* Tells the test that all is set, and waits until it closes our input. */
static void await_cue(void)
{
    char byte;

    puts("ready");
    fflush(stdout);
    while (read(STDIN_FILENO, &byte, 1) > 0)
        continue;
}

static pthread_t start(void *(*run)(void *))
{
    pthread_t thread;

    if (pthread_create(&thread, NULL, run, NULL) != 0)
        abort();
    return thread;
}

FRAME static void *in_thread(void *argument)
{
    prctl(PR_SET_NAME, "before");
    burn(seconds / 2);
    prctl(PR_SET_NAME, "after");
    burn(seconds / 2);
    return argument;
}

FRAME static void in_child(void)
{
    burn(seconds);
}

FRAME static void in_parent(void)
{
    burn(seconds);
}

/* A thread and a child, and then the program at PATH in our place. */
static void family(void)
{
    pthread_join(start(in_thread), NULL);
    if (fork() == 0) {
        in_child();
        _exit(0);
    }
    in_parent();
    wait(NULL);
    execv(paths[0], paths);
}

static void *exec_from_thread(void *argument)
{
    execv(paths[0], paths);
    return argument;
}

/* The thread takes over the leader's id. */
static void usurp(void)
{
    in_parent();
    pthread_join(start(exec_from_thread), NULL);
}

static void daemonise(void)
{
    if (daemon(0, 0) == 0) {
        usleep(400000);
        in_child();
    }
}

static void *cued_thread(void *argument)
{
    await_cue();
    return in_thread(argument);
}

/* A thread, a child and a grandchild that exist before the collector does. Each says that it is ready. */
static void standing(void)
{
    if (fork() == 0) {
        fork();
        await_cue();
        in_child();
        wait(NULL);
        _exit(0);
    }
    pthread_join(start(cued_thread), NULL);
    wait(NULL);
}

static atomic_bool is_cued;
static atomic_int started, finished;

static void *idle(void *argument)
{
    pause();
    return argument;
}

FRAME static void *runner(void *argument)
{
    pthread_detach(pthread_self());
    while (!atomic_load(&is_cued))
        usleep(50000);
    burn(seconds);
    printf("%d\n", gettid());
    atomic_fetch_add(&finished, 1);
    return argument;
}

static void *spawn(void *argument)
{
    while (!atomic_load(&is_cued)) {
        atomic_fetch_add(&started, 1);
        start(runner);
        usleep(5000);
    }
    return argument;
}

/* One thread starts runners all the time, while idle ones make attaching take long. Each runner prints its id. */
static void spawning(void)
{
    pthread_t spawner = start(spawn);

    for (int i = 0; i < IDLE_THREADS; i++)
        start(idle);
    await_cue();
    atomic_store(&is_cued, 1);
    pthread_join(spawner, NULL);

    while (atomic_load(&finished) < atomic_load(&started))
        usleep(10000);
}

static void (*load(const char *path, void **library))(double)
{
    *library = dlopen(path, RTLD_NOW);
    if (!*library)
        abort();
    return (void (*)(double))dlsym(*library, "plugin_run");
}

/* One after the other, and so most likely at the same address. */
FRAME static void plugins(void)
{
    void *library;

    for (char **path = paths; *path; path++) {
        load(*path, &library)(seconds);
        dlclose(library);
    }
}

/* Runs a library, and then waits while the test does things to its file. */
FRAME static void linger(void)
{
    void *library;

    load(paths[0], &library)(seconds);
    await_cue();
    _exit(0);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scripts[] = {
        {"family", family},     {"usurp", usurp},     {"daemon", daemonise}, {"standing", standing},
        {"spawning", spawning}, {"plugins", plugins}, {"linger", linger},
    };

    for (size_t i = 0; argc > 2 && i < sizeof scripts / sizeof *scripts; i++) {
        if (strcmp(argv[1], scripts[i].name) == 0) {
            seconds = strtod(argv[2], NULL);
            paths = argv + 3;
            scripts[i].run();
            return 0;
        }
    }
    fputs("usage: lives SCRIPT SECONDS [PATH]...\n", stderr);
    return 2;
}
