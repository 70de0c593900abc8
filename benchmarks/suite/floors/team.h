/* Times work on every CPU that this process may use, with the threads already running. */
#pragma once

typedef void team_work(const void *job, int thread, int threads);

int team_size(void);

/* Repeats the work for a few milliseconds, and gives the seconds of the fastest time. */
double team_fastest(team_work *work, const void *job);
