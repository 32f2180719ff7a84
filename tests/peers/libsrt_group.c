/* The links of a group, all on IPv4 loopback. Without bonding in libsrt, these calls fail. */
#include "libsrt_peer.h"

enum { MAX_LINKS = 16 };

static void report_failure(void *unused, SRTSOCKET link, int error, const struct sockaddr *remote,
                           int token) {
    (void)unused, (void)remote, (void)token;
    if (error == SRT_ECONNREJ) printf("rejected %d\n", srt_getrejectreason(link));
}

/* Waits for the handshake only if this is the group's first link. */
void add_link(SRTSOCKET group, int port, int weight) {
    struct sockaddr_in remote = {.sin_family = AF_INET,
                                 .sin_port = htons((uint16_t)port),
                                 .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    SRT_SOCKGROUPCONFIG link = srt_prepare_endpoint(NULL, (struct sockaddr *)&remote, sizeof remote);
    link.weight = (uint16_t)weight;
    srt_connect_callback(group, report_failure, NULL);
    if (srt_connect_group(group, &link, 1) == SRT_ERROR) fail("link");
}

static int connected_links(SRTSOCKET group, SRT_SOCKGROUPDATA links[MAX_LINKS]) {
    size_t size = MAX_LINKS;
    int count = 0;
    if (srt_group_data(group, links, &size) == SRT_ERROR) fail("links");
    for (size_t i = 0; i < size; i++)
        if (links[i].sockstate == SRTS_CONNECTED && links[i].memberstate != SRT_GST_PENDING)
            links[count++] = links[i];
    return count;
}

void close_link(SRTSOCKET group, int weight) {
    SRT_SOCKGROUPDATA links[MAX_LINKS];
    for (int i = connected_links(group, links); i--;)
        if (links[i].weight == weight) srt_close(links[i].id);
}

void await_links(SRTSOCKET group, int count) {
    SRT_SOCKGROUPDATA links[MAX_LINKS];
    /* libsrt has no event for both the coming and the going of a link. */
    while (connected_links(group, links) != count) pause_micros(5000);
    printf("links");
    for (int i = 0; i < count; i++) printf(" %d", links[i].weight);
    printf("\n");
}
