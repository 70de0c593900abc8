/* Calls the generated code on one tile, and packs and unpacks its arrays around that. */
#pragma once

#include "cpu/run/work.h"

void kk_run_tile(const kk_run *run, int64_t thread, const kk_tile_work *work);
