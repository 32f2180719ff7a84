// libsrt refuses a caller whose listen callback throws, and C++ programs rely on that for a stream id
// that they do not know. Rust cannot catch the exception, so any caller could end the process.

struct sockaddr;

extern "C" {

typedef int listen_hook(void *, int, int, const sockaddr *, const char *);

__attribute__((visibility("hidden"))) int closecode_call_listen_hook(
    listen_hook *hook, void *opaque, int socket, int version, const sockaddr *peer, const char *stream_id) {
    try {
        return hook(opaque, socket, version, peer, stream_id);
    } catch (...) {
        return -1;
    }
}
}
