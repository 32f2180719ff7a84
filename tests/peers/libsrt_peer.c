/*
 * One libsrt connection or group, in file mode unless told otherwise, for the interop suite.
 *
 *   libsrt_peer listen|call|meet IP PORT JOB ARGUMENT [OPTION=VALUE]...
 *
 * Jobs:    send FILE, receive FILE, obey LARGEST-MESSAGE (see libsrt_orders.c),
 *          and by libsrt's own file calls sendfile FILE and recvfile FILE, which answer "result"
 * Options: libsrt's and this program's own, in the two tables below
 *
 * Each event is one line on standard output, with its name first.
 */
#include "libsrt_peer.h"

#include <netdb.h>

static char buffer[1 << 19];

static const struct {
    const char *name;
    SRT_SOCKOPT id;
    int is_text;
} OPTIONS[] = {
    {"transtype", SRTO_TRANSTYPE, 0},   {"messageapi", SRTO_MESSAGEAPI, 0},
    {"mss", SRTO_MSS, 0},               {"fc", SRTO_FC, 0},
    {"sndbuf", SRTO_SNDBUF, 0},         {"rcvbuf", SRTO_RCVBUF, 0},
    {"udp_sndbuf", SRTO_UDP_SNDBUF, 0}, {"udp_rcvbuf", SRTO_UDP_RCVBUF, 0},
    {"ipv6only", SRTO_IPV6ONLY, 0},     {"streamid", SRTO_STREAMID, 1},
    {"passphrase", SRTO_PASSPHRASE, 1}, {"pbkeylen", SRTO_PBKEYLEN, 0},
    {"latency", SRTO_LATENCY, 0},       {"kmrefreshrate", SRTO_KMREFRESHRATE, 0},
    {"kmpreannounce", SRTO_KMPREANNOUNCE, 0}, {"enforcedencryption", SRTO_ENFORCEDENCRYPTION, 0},
    {"packetfilter", SRTO_PACKETFILTER, 1},   {"payloadsize", SRTO_PAYLOADSIZE, 0},
    {"groupconnect", SRTO_GROUPCONNECT, 0},   {"groupminstabletimeo", SRTO_GROUPMINSTABLETIMEO, 0},
#ifdef ENABLE_AEAD_API_PREVIEW
    {"cryptomode", SRTO_CRYPTOMODE, 0},
#else
    {"cryptomode", (SRT_SOCKOPT)62, 0}, /* The library may be newer than the header. */
#endif
};

static int reject_code = -1, forced_isn = -1, ttl = -1;
static int hold, stay, filler, largest_message, pace_micros, group_type, weight, escapes;

static const struct {
    const char *name;
    int *value;
} OWN_OPTIONS[] = {
    {"reject", &reject_code},       /* turn every caller down with this code */
    {"isn", &forced_isn},           /* call with this initial sequence number */
    {"hold", &hold},                /* once connected, wait for a line on standard input */
    {"stay", &stay},                /* the same before closing */
    {"filler", &filler},            /* after the file, send single bytes until the peer closes */
    {"messages", &largest_message}, /* the file travels as messages of up to this size */
    {"pace", &pace_micros},         /* microseconds between them */
    {"ttl", &ttl},                  /* their time to live in milliseconds */
    {"group", &group_type},         /* call as a live group of this type; must be the first option */
    {"weight", &weight},            /* of its first link */
    {"escapes", &escapes},          /* later values, and the stream id that is printed, have %XX */
};

_Noreturn void fail(const char *what) {
    printf("failed %s: %s\n", what, srt_getlasterror_str());
    exit(1);
}

static void unescape(char *text) {
    char *end = text;
    for (unsigned char byte; *text; text++) {
        if (sscanf(text, "%%%2hhx", &byte) == 1) text += 2;
        else byte = (unsigned char)*text;
        *end++ = (char)byte;
    }
    *end = '\0';
}

static void set_option(SRTSOCKET *socket, char *pair) {
    char *value = strchr(pair, '=');
    if (!value) fail(pair);
    *value++ = '\0';
    if (escapes) unescape(value);
    int number = atoi(value);

    for (size_t i = 0; i < sizeof OWN_OPTIONS / sizeof *OWN_OPTIONS; i++) {
        if (strcmp(pair, OWN_OPTIONS[i].name)) continue;
        *OWN_OPTIONS[i].value = number;
        if (OWN_OPTIONS[i].value == &group_type) *socket = srt_create_group(group_type);
        return;
    }
    size_t i = 0;
    while (strcmp(pair, OPTIONS[i].name))
        if (++i == sizeof OPTIONS / sizeof *OPTIONS) fail(pair);
    int result = OPTIONS[i].is_text
                     ? srt_setsockflag(*socket, OPTIONS[i].id, value, (int)strlen(value))
                     : srt_setsockflag(*socket, OPTIONS[i].id, &number, sizeof number);
    if (result) fail(pair);
}

static int reject(void *unused, SRTSOCKET socket, int version, const struct sockaddr *peer,
                  const char *stream_id) {
    (void)unused, (void)version, (void)peer, (void)stream_id;
    srt_setrejectreason(socket, reject_code);
    return -1;
}

static void print_port(SRTSOCKET socket) {
    struct sockaddr_in6 bound; /* The port lies at the same offset in both families. */
    int size = sizeof bound;
    if (srt_getsockname(socket, (struct sockaddr *)&bound, &size)) fail("port");
    printf("listening %d\n", ntohs(bound.sin6_port));
}

static SRTSOCKET accept_one(SRTSOCKET listener, const struct addrinfo *address) {
    if (reject_code >= 0) srt_listen_callback(listener, reject, NULL);
    if (srt_bind(listener, address->ai_addr, (int)address->ai_addrlen) || srt_listen(listener, 8))
        fail("listen");
    print_port(listener);

    SRTSOCKET accepted = srt_accept(listener, NULL, NULL);
    if (accepted == SRT_INVALID_SOCK) fail("accept");
    return accepted;
}

static SRTSOCKET call(SRTSOCKET socket, const struct addrinfo *address) {
    int size = (int)address->ai_addrlen;
    int result = forced_isn < 0 ? srt_connect(socket, address->ai_addr, size)
                                : srt_connect_debug(socket, address->ai_addr, size, forced_isn);
    if (result == SRT_ERROR) {
        printf("rejected %d\n", srt_getrejectreason(socket));
        exit(0);
    }
    return socket;
}

static SRTSOCKET meet(SRTSOCKET socket, const struct addrinfo *address) {
    struct sockaddr_in local = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int yes = 1;
    if (srt_setsockflag(socket, SRTO_RENDEZVOUS, &yes, sizeof yes) ||
        srt_bind(socket, (struct sockaddr *)&local, sizeof local))
        fail("bind");
    print_port(socket);
    return call(socket, address);
}

static void send_all(SRTSOCKET socket, const char *data, int size) {
    while (size > 0) {
        int sent = srt_sendmsg(socket, data, size, ttl, 1);
        if (sent < 0) fail("send");
        data += sent;
        size -= sent;
    }
}

void pause_micros(long micros) { nanosleep(&(struct timespec){0, micros * 1000}, NULL); }

/* The tests work out the same sizes. */
static size_t message_size(size_t number) {
    return largest_message ? (size_t)largest_message - number * 7919 % (size_t)largest_message
                           : sizeof buffer;
}

static void send_file(SRTSOCKET socket, const char *path) {
    FILE *file = fopen(path, "rb");
    if (!file) fail(path);
    for (size_t size, number = 0; (size = fread(buffer, 1, message_size(number), file)) > 0; number++) {
        send_all(socket, buffer, (int)size);
        if (pace_micros) pause_micros(pace_micros);
    }
    fclose(file);
    /* In live mode libsrt repairs a loss only if a later packet shows it. */
    while (filler && srt_send(socket, "-", 1) == 1) pause_micros(5000);
}

/* Writes each message behind its size, so that the test can check the boundaries too. */
static void receive_file(SRTSOCKET socket, const char *path) {
    FILE *file = fopen(path, "wb");
    if (!file) fail(path);
    /* A read that is waiting when the peer closes fails, though data may be left for the next. */
    for (int failures = 0; failures < 2;) {
        int size = srt_recv(socket, buffer, sizeof buffer);
        if (size <= 0) {
            int error = srt_getlasterror(NULL);
            if (size < 0 && error != SRT_ECONNLOST && error != SRT_EINVSOCK) fail("receive");
            failures++;
            continue;
        }
        uint32_t prefix = htonl((uint32_t)size);
        if (largest_message) fwrite(&prefix, sizeof prefix, 1, file);
        fwrite(buffer, 1, (size_t)size, file);
    }
    if (ferror(file) || fclose(file)) fail(path);
}

static void transfer_file(SRTSOCKET socket, const char *path, int sends) {
    int64_t offset = 0;
    int64_t result = sends ? srt_sendfile(socket, path, &offset, -1, SRT_DEFAULT_SENDFILE_BLOCK)
                           : srt_recvfile(socket, path, &offset, INT64_MAX, SRT_DEFAULT_RECVFILE_BLOCK);
    printf("result %d\n", result < 0 ? srt_getlasterror(NULL) : 0);
}

int main(int argc, char **argv) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (argc < 6) fail("usage");
    srt_startup();
    srt_setloglevel(getenv("CLOSECODE_LIBSRT_LOG") ? LOG_NOTICE : LOG_CRIT);

    SRTSOCKET socket = srt_create_socket();
    SRT_TRANSTYPE file_mode = SRTT_FILE;
    srt_setsockflag(socket, SRTO_TRANSTYPE, &file_mode, sizeof file_mode);
    for (int i = 6; i < argc; i++) set_option(&socket, argv[i]);

    struct addrinfo hints = {.ai_flags = AI_NUMERICHOST}, *address;
    if (getaddrinfo(argv[2], argv[3], &hints, &address)) fail("address");
    if (!strcmp(argv[1], "listen")) socket = accept_one(socket, address);
    else if (!strcmp(argv[1], "meet")) socket = meet(socket, address);
    else if (group_type) add_link(socket, atoi(argv[3]), weight);
    else socket = call(socket, address);
    freeaddrinfo(address);

    char stream_id[513] = "";
    int size = sizeof stream_id;
    srt_getsockflag(socket, SRTO_STREAMID, stream_id, &size);
    printf("connected ");
    for (unsigned char *byte = (unsigned char *)stream_id; *byte; byte++)
        printf(escapes && *byte > 127 ? "%%%02X" : "%c", *byte);
    printf("\n");
    if (hold) getchar();

    const char *job = argv[4], *argument = argv[5];
    if (!strcmp(job, "send")) send_file(socket, argument);
    else if (!strcmp(job, "receive")) receive_file(socket, argument);
    else if (!strcmp(job, "sendfile")) transfer_file(socket, argument, 1);
    else if (!strcmp(job, "recvfile")) transfer_file(socket, argument, 0);
    else if (!strcmp(job, "obey")) obey(socket, atoi(argument));
    else fail(job);

    if (stay) getchar();
    srt_close(socket);
    printf("closed\n");
    srt_cleanup();
    return 0;
}
