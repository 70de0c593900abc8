/* Where the loader finds all else. */
#include "core/library.h"

const kk_library *kk_api_kernelkiln_library(void) { return &kk_this_library; }
