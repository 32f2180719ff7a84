/* Makes the connections. The listener has all of its own on one UDP port. */
#include "peer.h"

#include <arpa/inet.h>
#include <string.h>

/* In the order in which they must be set: the flow window limits the receive buffer. */
static struct {
    const char *name;
    SRT_SOCKOPT id;
    bool is_given;
    int value;
} options[] = {
    {.name = "fc", .id = SRTO_FC},
    {.name = "sndbuf", .id = SRTO_SNDBUF},
    {.name = "rcvbuf", .id = SRTO_RCVBUF},
    {.name = "udp_sndbuf", .id = SRTO_UDP_SNDBUF},
    {.name = "udp_rcvbuf", .id = SRTO_UDP_RCVBUF},
    {.name = "retransmitalgo", .id = SRTO_RETRANSMITALGO},
    {.name = "latency", .id = SRTO_LATENCY},
};

void add_option(const char *name, int value) {
    for (size_t i = 0; i < LENGTH(options); i++) {
        if (strcmp(name, options[i].name) == 0) {
            options[i].is_given = true;
            options[i].value = value;
            return;
        }
    }
    fail("unknown option");
}

enum { FIRST_CALLER = 0x7F010001 };

static struct sockaddr_in loopback(uint32_t ip, int port) {
    return (struct sockaddr_in){
        .sin_family = AF_INET,
        .sin_port = htons((uint16_t)port),
        .sin_addr.s_addr = htonl(ip),
    };
}

/* A port of 0 is replaced by the one that the system chose. */
static SRTSOCKET bound_socket(SRT_TRANSTYPE mode, uint32_t ip, int *port) {
    SRTSOCKET socket = srt_create_socket();
    if (srt_setsockflag(socket, SRTO_TRANSTYPE, &mode, sizeof mode)) fail("cannot set the mode");
    for (size_t i = 0; i < LENGTH(options); i++) {
        int *value = &options[i].value;
        if (options[i].is_given && srt_setsockflag(socket, options[i].id, value, sizeof *value))
            fail(options[i].name);
    }
    struct sockaddr_in local = loopback(ip, *port);
    int size = sizeof local;
    if (srt_bind(socket, (struct sockaddr *)&local, size) ||
        srt_getsockname(socket, (struct sockaddr *)&local, &size))
        fail("cannot bind");
    *port = ntohs(local.sin_port);
    return socket;
}

void call_all(SRT_TRANSTYPE mode, int port, SRTSOCKET *sockets, int count, bool is_apart) {
    struct sockaddr_in remote = loopback(INADDR_LOOPBACK, port);
    int local_port = 0;
    for (int i = 0; i < count; i++) {
        if (is_apart) local_port = 0;
        sockets[i] = bound_socket(mode, FIRST_CALLER + (uint32_t)(is_apart ? i : 0), &local_port);
        if (srt_connect(sockets[i], (struct sockaddr *)&remote, sizeof remote) == SRT_ERROR)
            fail("cannot connect");
    }
    say_ready(0);
}

void accept_all(SRT_TRANSTYPE mode, SRTSOCKET *sockets, int count) {
    int port = 0;
    SRTSOCKET listener = bound_socket(mode, INADDR_LOOPBACK, &port);
    if (srt_listen(listener, count)) fail("cannot listen");
    say_ready(port);
    for (int i = 0; i < count; i++) {
        sockets[i] = srt_accept(listener, NULL, NULL);
        if (sockets[i] == SRT_INVALID_SOCK) fail("cannot accept");
    }
}
