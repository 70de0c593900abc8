#include "core/types.h"

const kk_type kk_types[] = {KK_TYPES};
const int64_t kk_type_count = sizeof kk_types / sizeof *kk_types;
