/* What the programs that test hard use share. Include it first. */
#pragma once
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "hard.h"

#define REQUIRE(condition)                                                                         \
    ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), _exit(1)))

/* A function of a library from `dlopen`. */
#define FIND(library, name) ((__typeof__(name) *)dlsym(library, #name))

#define COUNT(array) (sizeof(array) / sizeof *(array))

/* Enough work for many threads. */
enum { ROWS = 300, COLUMNS = 500, ELEMENTS = ROWS * COLUMNS, BYTES = ELEMENTS * sizeof(float) };

static inline float *new_matrix(int seed) {
    float *matrix = malloc(BYTES);
    for (int i = 0; i < ELEMENTS; i++) matrix[i] = (float)((i + seed) % 1009 * 37 % 101) / 25;
    return matrix;
}

static inline pthread_t start(void *(*function)(void *), void *argument) {
    pthread_t thread;
    REQUIRE(!pthread_create(&thread, NULL, function, argument));
    return thread;
}

static inline void require_success_of(pid_t child) {
    int status;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

static inline int count_threads(void) {
    DIR *tasks = opendir("/proc/self/task");
    int count = 0;
    for (struct dirent *task; (task = readdir(tasks));) count += task->d_name[0] != '.';
    closedir(tasks);
    return count;
}
