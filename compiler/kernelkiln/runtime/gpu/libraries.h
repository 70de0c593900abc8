/* Finds and opens a vendor's shared libraries. The caller must hold the setup lock. */
#pragma once

#include "gpu/driver.h"

/* More folders to look in, as one list in the system's form. */
void kk_set_package_folders(const char *folders);
/* The first of the files that the process has, else the first that loads. Null ends the list. */
void *kk_open_first(const kk_driver *driver, const char *const *files);
/* Null, or the name of one that is missing. */
const char *kk_find_symbols(void *library, const kk_symbol *symbols);
