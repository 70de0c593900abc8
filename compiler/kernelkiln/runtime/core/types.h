/* The types of elements. */
#pragma once

#include <stdbool.h>

#include "core/abi.h"

typedef struct {
    const char *name;
    int64_t size;
    char kind; /* NumPy's letter */
} kk_type;

extern const kk_type kk_types[];
extern const int64_t kk_type_count;

/* C passes f16, bf16 and complex scalars differently or not at all, so those go by address. */
static inline bool kk_is_by_value(const kk_parameter *parameter) {
    const kk_type *type = &kk_types[parameter->type];
    return parameter->passing == KK_PASS_SCALAR && type->kind != 'c' &&
           !(type->kind == 'f' && type->size == 2);
}
