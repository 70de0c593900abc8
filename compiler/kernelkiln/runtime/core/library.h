/* The description of this library and its variants, which the compiler generates. */
#pragma once

#include "core/abi.h"

extern const kk_library kk_this_library;
