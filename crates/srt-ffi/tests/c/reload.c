// `reload LIBRARY...` loads, uses and unloads the library as a player does with a plug-in. Several
// names must all give one copy of it.

#define _GNU_SOURCE
#include <assert.h>
#include <dlfcn.h>
#include <poll.h>
#include <pthread.h>
#include <srt/srt.h>

#include "process.h"

#define CALL(function, ...) ((__typeof__(function) *)dlsym(library, #function))(__VA_ARGS__)

static void use(void *library) {
    struct sockaddr_in name = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct sockaddr *any = (struct sockaddr *)&name;
    assert(CALL(srt_startup) >= 0);
    SRTSOCKET listener = CALL(srt_create_socket), caller = CALL(srt_create_socket);
    assert(!CALL(srt_bind, listener, any, sizeof name) && !CALL(srt_listen, listener, 1));
    assert(!CALL(srt_getsockname, listener, any, &(int){sizeof name}));
    assert(!CALL(srt_connect, caller, any, sizeof name));
    assert(CALL(srt_accept, listener, NULL, NULL) > 0);
}

// The thread ends, and runs its destructors, after the library is unloaded.
static void *load(void *names) {
    void *library = dlopen(*(char **)names, RTLD_NOW);
    assert(library && dlsym(library, "srt_close_withreason"));
    for (char **name = names; *++name;) {
        void *again = dlopen(*name, RTLD_NOW);
        assert(again == library && !dlclose(again));
    }
    use(library);
    assert(!CALL(srt_cleanup) && !dlclose(library));
    return NULL;
}

int main(int argc, char **argv) {
    alarm(40);
    assert(argc > 1);
    int before = descriptors();
    for (int round = 0; round < 10; round++) {
        pthread_t thread;
        assert(!pthread_create(&thread, NULL, load, argv + 1) && !pthread_join(thread, NULL));
        assert(descriptors() == before);
        while (threads() > 1) poll(NULL, 0, 2);
    }
    // Without a cleanup, its threads and its exit handler still need the code.
    void *library = dlopen(argv[1], RTLD_NOW);
    use(library);
    return dlclose(library);
}
