// What this process holds.

#pragma once

#include <dirent.h>

static inline int entries(const char *path) {
    DIR *directory = opendir(path);
    int count = 0;
    while (readdir(directory)) count++;
    closedir(directory);
    return count;
}

static inline int threads(void) { return entries("/proc/self/task") - 2; }
static inline int descriptors(void) { return entries("/proc/self/fd"); }
