#define _GNU_SOURCE
#include "team.h"

#include <err.h>
#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <time.h>

enum { FEWEST_ROUNDS = 3, SPINS_BEFORE_YIELDING = 100000 };
static const double PATIENCE = 4e-3;

typedef struct {
    team_work *work; /* Null dismisses the helpers. */
    const void *job;
    int threads;
    _Atomic int seated;
    _Alignas(128) _Atomic int round;
    _Alignas(128) _Atomic int finished;
} team;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

static void await(_Atomic int *counter, int value) {
    for (long spins = 0; *counter < value; spins++)
        if (spins > SPINS_BEFORE_YIELDING) sched_yield();
}

static void *help(void *argument) {
    team *t = argument;
    int thread = ++t->seated;
    for (int round = 1;; round++) {
        await(&t->round, round);
        if (!t->work) return NULL;
        t->work(t->job, thread, t->threads);
        t->finished++;
    }
}

static cpu_set_t allowed_cpus(void) {
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed)) err(1, "cannot list the CPUs");
    return allowed;
}

int team_size(void) {
    cpu_set_t allowed = allowed_cpus();
    return CPU_COUNT(&allowed);
}

/* Left to itself, Linux often keeps new threads on one CPU for longer than a timing takes. */
static void pin(pthread_t thread, int cpu) {
    cpu_set_t one = {0};
    CPU_SET(cpu, &one);
    pthread_setaffinity_np(thread, sizeof one, &one);
}

double team_fastest(team_work *work, const void *job) {
    team t = {.work = work, .job = job, .threads = team_size()};
    cpu_set_t allowed = allowed_cpus();
    pthread_t helpers[CPU_SETSIZE];
    int started = 0, own = sched_getcpu();
    for (int cpu = 0; started < t.threads - 1; cpu++) {
        if (cpu == own || !CPU_ISSET(cpu, &allowed)) continue;
        if (pthread_create(&helpers[started], NULL, help, &t)) errx(1, "cannot start a thread");
        pin(helpers[started++], cpu);
    }
    pin(pthread_self(), own);
    await(&t.seated, started);

    double best = INFINITY, deadline = now() + PATIENCE;
    for (int round = 1; round <= FEWEST_ROUNDS || now() < deadline; round++) {
        double start = now();
        t.round = round;
        work(job, 0, t.threads);
        await(&t.finished, round * started);
        best = fmin(best, now() - start);
    }

    t.work = NULL;
    t.round++;
    while (started) pthread_join(helpers[--started], NULL);
    sched_setaffinity(0, sizeof allowed, &allowed);
    return best;
}
