/* Unloads a library whose pool exists, while a thread that has used it lives on. The arguments
   are two copies of the library, which are loaded side by side with RTLD_GLOBAL. */
#include "hard_use.h"

#ifdef __SANITIZE_THREAD__
#define OWN_THREADS 2
#else
#define OWN_THREADS 1
#endif

static float *x, y[ELEMENTS];
static pthread_barrier_t step;

static void *use_and_linger(void *library) {
    REQUIRE(!FIND(library, hard_softmax)(NULL, x, y, ROWS, COLUMNS));
    REQUIRE(FIND(library, hard_softmax)(NULL, x, y, -1, 1) == HARD_WRONG_SHAPE);
    pthread_barrier_wait(&step);
    pthread_barrier_wait(&step);
    return NULL;
}

/* A thread is listed for a moment after it has been joined. */
static void await_thread_count(int count) {
    for (int tries = 0; count_threads() != count; tries++) {
        REQUIRE(tries < 20000);
        usleep(1000);
    }
}

int main(int count, char **paths) {
    REQUIRE(count == 3);
    x = new_matrix(0);
    pthread_barrier_init(&step, NULL, 2);
    for (int turn = 0; turn < 10; turn++) {
        void *library = dlopen(paths[1], RTLD_NOW | RTLD_GLOBAL);
        void *twin = dlopen(paths[2], RTLD_NOW | RTLD_GLOBAL);
        REQUIRE(library && twin && library != twin);
        REQUIRE(FIND(twin, hard_softmax)(NULL, NULL, y, 1, 1) == HARD_BAD_ARGUMENT);
        REQUIRE(FIND(twin, hard_last_status)() && !FIND(library, hard_last_status)());

        pthread_t user = start(use_and_linger, library);
        pthread_barrier_wait(&step);
        await_thread_count(OWN_THREADS + 3);
        if (turn % 2) usleep(2000); /* The workers have gone to sleep. */
        REQUIRE(!dlclose(library) && !dlclose(twin) && !dlopen(paths[1], RTLD_NOW | RTLD_NOLOAD));
        pthread_barrier_wait(&step);
        pthread_join(user, NULL);
        await_thread_count(OWN_THREADS);

        pid_t child = fork();
        if (!child) _exit(0);
        require_success_of(child);
    }
    return 0;
}
