/* The one lock under which anything is made on first use.

   Readers take no lock: lists only grow, and at their heads. */
#pragma once

void kk_gpu_begin_setup(void);
void kk_gpu_end_setup(void);
