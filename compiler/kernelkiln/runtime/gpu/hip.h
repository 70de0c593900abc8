/* AMD's HIP runtime, as hip_runtime_api.h declares it from ROCm 6 on. */
#pragma once

#include "gpu/driver.h"

extern kk_driver kk_hip;
