// What this process holds.

#pragma once

#include <dirent.h>
#include <stdlib.h>
#include <sys/socket.h>

static inline int entries(const char *path) {
    DIR *directory = opendir(path);
    int count = 0;
    while (readdir(directory)) count++;
    closedir(directory);
    return count;
}

static inline int threads(void) { return entries("/proc/self/task") - 2; }

// Without Unix sockets. In a build of the whole workspace tokio has its `signal` feature, and opens a
// pair of them once for the process.
static inline int descriptors(void) {
    DIR *directory = opendir("/proc/self/fd");
    int count = 0;
    for (struct dirent *entry; (entry = readdir(directory));) {
        struct sockaddr_storage name = {0};
        getsockname(atoi(entry->d_name), (struct sockaddr *)&name, &(socklen_t){sizeof name});
        count += name.ss_family != AF_UNIX;
    }
    closedir(directory);
    return count;
}
