// A server that looks stream ids up with `at`, which throws for one that it does not know.

#include <srt/srt.h>

#include <cstdio>
#include <map>
#include <string>

static int look_up(void *, SRTSOCKET, int, const sockaddr *, const char *id) {
    static const std::map<std::string, int> known{{"friend", 0}};
    return known.at(id);
}

int main() {
    alarm(60);
    srt_setloglevel(srt_logging::LogLevel::fatal);
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    sockaddr *name = reinterpret_cast<sockaddr *>(&address);
    int len = sizeof address;

    SRTSOCKET listener = srt_create_socket();
    srt_listen_callback(listener, look_up, nullptr);
    if (srt_bind(listener, name, len) || srt_listen(listener, 1) || srt_getsockname(listener, name, &len)) return 1;
    for (const char *id : {"stranger", "friend"}) {
        SRTSOCKET caller = srt_create_socket();
        srt_setsockflag(caller, SRTO_STREAMID, id, static_cast<int>(strlen(id)));
        srt_connect(caller, name, len);
        std::printf("%s %d\n", id, srt_getrejectreason(caller));
    }
    return srt_cleanup();
}
