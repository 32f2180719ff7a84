/*
 * The job "obey": receives a numbered stream, and follows one order a line from standard input.
 *
 *   send N TOTAL    begin to send a numbered stream, N messages a tick
 *   await N         wait for message N - 1 or a later one; answers "received" and any flaws
 *   stats           answers "stats" and NAME=VALUE pairs
 *   link PORT W     call a further link, of weight W
 *   unlink W        close the link of that weight
 *   links N         wait until exactly N links are connected; answers "links" and their weights
 *   end             wait until the peer has ended the connection; answers "ended"
 *   close           close the connection, as the end of the input does
 */
#include "libsrt_peer.h"

static void print_stats(SRTSOCKET socket) {
    SRT_TRACEBSTATS stats;
    if (srt_bstats(socket, &stats, 0)) fail("stats");
    int key_length = 0, size = sizeof key_length;
    srt_getsockflag(socket, SRTO_PBKEYLEN, &key_length, &size);
    printf("stats sent=%u rebuilt=%d undecrypted=%d acks=%d pbkeylen=%d\n", messages_sent(),
           stats.pktRcvFilterSupplyTotal, stats.pktRcvUndecryptTotal, stats.pktRecvACKTotal,
           key_length);
}

void obey(SRTSOCKET socket, int largest_message) {
    start_receiving(socket, largest_message);
    for (char line[64], order[16]; fgets(line, sizeof line, stdin);) {
        int first = 0, second = 0;
        if (sscanf(line, "%15s %d %d", order, &first, &second) < 1) fail("order");
        if (!strcmp(order, "send")) start_sending(first, second);
        else if (!strcmp(order, "await")) report_received((uint32_t)first);
        else if (!strcmp(order, "stats")) print_stats(socket);
        else if (!strcmp(order, "link")) add_link(socket, first, second);
        else if (!strcmp(order, "unlink")) close_link(socket, first);
        else if (!strcmp(order, "links")) await_links(socket, first);
        else if (!strcmp(order, "end")) await_end();
        else if (!strcmp(order, "close")) break;
        else fail(order);
    }
    stop_streams();
}
