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

int team_size(void) {
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) ? 1 : CPU_COUNT(&allowed);
}

double team_fastest(team_work *work, const void *job) {
    team t = {.work = work, .job = job, .threads = team_size()};
    pthread_t helpers[CPU_SETSIZE];
    int started = 0;
    while (started < t.threads - 1)
        if (pthread_create(&helpers[started++], NULL, help, &t))
            errx(1, "cannot start the threads that time a floor");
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
    return best;
}
