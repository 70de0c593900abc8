/* Finds and opens a vendor's shared libraries. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "gpu/driver.h"
#include "gpu/gpu.h"

/* Those of the ROCm that pip has installed, with colons between them. */
static char package_folders[4 * PATH_MAX];

void kk_set_package_folders(const char *folders) {
    snprintf(package_folders, sizeof package_folders, "%s", folders);
}

/* Only a file that exists is tried, so that `dlerror` tells of the most promising one. */
static void *open_in(const char *folder, size_t length, const char *below,
                     const char *const *files) {
    void *library = NULL;
    for (const char *const *file = files; length && *file && !library; file++) {
        char *path;
        if (asprintf(&path, "%.*s%s/%s", (int)length, folder, below, *file) < 0) break;
        if (!access(path, F_OK)) library = dlopen(path, RTLD_NOW);
        free(path);
    }
    return library;
}

static void *open_under(const char *root, const char *const *files) {
    return root ? open_in(root, strlen(root), "/lib", files) : NULL;
}

static void *open_in_packages(const char *const *files) {
    void *library = NULL;
    for (const char *folder = package_folders; *folder && !library;) {
        size_t length = strcspn(folder, ":");
        library = open_in(folder, length, "", files);
        folder += length + (folder[length] == ':');
    }
    return library;
}

/* A version that the process already uses comes first: it made the caller's streams. */
void *kk_open_first(const kk_driver *driver, const char *const *files) {
    void *library = NULL;
    for (const char *const *file = files; *file && !library; file++)
        library = dlopen(*file, RTLD_NOW | RTLD_NOLOAD);
    for (const char *const *file = files; *file && !library; file++)
        library = dlopen(*file, RTLD_NOW);
    if (library || !driver->root_variable) return library;
    library = open_under(secure_getenv(driver->root_variable), files);
    if (!library) library = open_in_packages(files);
    return library ?: open_under(driver->usual_root, files);
}

const char *kk_find_symbols(void *library, const kk_symbol *symbols) {
    for (; symbols->name; symbols++) {
        void *function = dlsym(library, symbols->name);
        if (!function) break;
        memcpy(symbols->slot, &function, sizeof function);
    }
    return symbols->name;
}
