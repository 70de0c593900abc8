/* /proc/self/cgroup gives the process's group, and /proc/self/mountinfo the folder in which that is
   seen. The quota of each group above it applies too. */
#define _GNU_SOURCE
#include "os/linux/cgroup.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NO_QUOTA INT64_MAX

/* The process's place in the hierarchy that has the CPU controller. */
typedef struct {
    bool is_v2;
    char *path;
} group;

static int64_t lesser(int64_t a, int64_t b) { return a < b ? a : b; }

static bool lists(const char *list, const char *name) {
    for (size_t length; *list; list += length + (list[length] == ',')) {
        length = strcspn(list, ",");
        if (length == strlen(name) && !strncmp(list, name, length)) return true;
    }
    return false;
}

/* The line of the form `id:controllers:path`. Version 2 lists no controllers, and comes last. */
static group find_group(void) {
    group found = {0};
    FILE *file = fopen("/proc/self/cgroup", "re");
    if (!file) return found;
    char *line = NULL;
    for (size_t room = 0; getline(&line, &room, file) > 0;) {
        char *rest = line;
        strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":"), *path = strsep(&rest, "\n");
        if (!path || !(lists(controllers, "cpu") || (!*controllers && !found.path))) continue;
        free(found.path);
        found = (group){!*controllers, strdup(path)};
    }
    free(line);
    fclose(file);
    return found;
}

static void read_numbers(const char *folder, const char *name, long long *first,
                         long long *second) {
    char *path;
    if (asprintf(&path, "%s/%s", folder, name) < 0) return;
    FILE *file = fopen(path, "re");
    free(path);
    if (!file) return;
    if (fscanf(file, "%lld %lld", first, second) < 1) *first = 0;
    fclose(file);
}

static int64_t own_quota(const char *folder, bool is_v2) {
    long long quota = 0, period = 0, unused;
    if (is_v2) {
        read_numbers(folder, "cpu.max", &quota, &period);
    } else {
        read_numbers(folder, "cpu.cfs_quota_us", &quota, &unused);
        read_numbers(folder, "cpu.cfs_period_us", &period, &unused);
    }
    return quota > 0 && period > 0 ? (quota - 1) / period + 1 : NO_QUOTA;
}

/* The least quota on the way up from `mount_point/below` to `mount_point`. */
static int64_t least_quota(const char *mount_point, const char *below, bool is_v2) {
    char *folder;
    if (asprintf(&folder, "%s%s", mount_point, below) < 0) return NO_QUOTA;
    int64_t least = own_quota(folder, is_v2);
    for (char *slash; (slash = strrchr(folder + strlen(mount_point), '/'));) {
        *slash = '\0';
        least = lesser(least, own_quota(folder, is_v2));
    }
    free(folder);
    return least;
}

/* mountinfo writes a space as \040, and so on. */
static char *unescape(char *text) {
    char *to = text;
    for (const char *from = text; *from; to++) {
        unsigned code;
        int length = 0;
        bool is_escape = sscanf(from, "\\%3o%n", &code, &length) == 1;
        *to = is_escape ? (char)code : *from;
        from += is_escape ? length : 1;
    }
    *to = '\0';
    return text;
}

/* `line` is `id parent device root mount-point ... - type source options`. In a container the root
   is often the container's own group, and what lies above it cannot be seen. */
static int64_t quota_through_mount(char *line, const group *own) {
    char *tail = strstr(line, " - ");
    if (!tail) return NO_QUOTA;
    *tail = '\0', tail += strlen(" - ");
    const char *type = strsep(&tail, " ");
    strsep(&tail, " ");
    const char *options = strsep(&tail, "\n");
    if (!options || strcmp(type, own->is_v2 ? "cgroup2" : "cgroup")) return NO_QUOTA;
    if (!own->is_v2 && !lists(options, "cpu")) return NO_QUOTA;

    for (int skipped = 0; skipped < 3; skipped++) strsep(&line, " ");
    char *root = strsep(&line, " "), *mount_point = strsep(&line, " ");
    if (!mount_point) return NO_QUOTA;
    size_t shared = strcmp(unescape(root), "/") ? strlen(root) : 0;
    if (strncmp(own->path, root, shared) || (own->path[shared] && own->path[shared] != '/'))
        return NO_QUOTA;
    return least_quota(unescape(mount_point), own->path + shared, own->is_v2);
}

int64_t kk_cgroup_cpus(void) {
    int64_t least = NO_QUOTA;
    group own = find_group();
    FILE *file = own.path ? fopen("/proc/self/mountinfo", "re") : NULL;
    if (file) {
        char *line = NULL;
        for (size_t room = 0; getline(&line, &room, file) > 0;)
            least = lesser(least, quota_through_mount(line, &own));
        free(line);
        fclose(file);
    }
    free(own.path);
    return least;
}
