/* A loop nest over several arrays at once, with as few axes as their strides allow. */
#pragma once

#include <stddef.h>

#include "core/abi.h"

typedef struct {
    int64_t size;
    int64_t *strides; /* in bytes, by operand */
    uint64_t weight;  /* the order of the axes */
} kk_axis;

/* Innermost first. At least two axes can be read, whatever the rank: spare ones have size 1. */
typedef struct {
    int64_t rank;
    int64_t count;
    kk_axis *axes;
} kk_axes;

struct kk_nest {
    int64_t operand_count;
    char **data;
    kk_axes groups[2];
    int64_t site; /* the number of the op, in the spec as it was imported, that it serves */
    /* If it is one strip: the bytes that all strips read from main memory, and write to it. */
    int64_t whole_read, whole_written;
    size_t capacity; /* of the memory at `data`, which the call's next nest uses again */
};
