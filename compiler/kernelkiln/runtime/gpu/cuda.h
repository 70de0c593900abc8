/* NVIDIA's driver API, as cuda.h declares it. */
#pragma once

#include "gpu/driver.h"

extern kk_driver kk_cuda;
