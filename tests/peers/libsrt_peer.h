/* What the parts of the libsrt peer share. */
#pragma once
#define _POSIX_C_SOURCE 200809L

#include <arpa/inet.h>
#include <srt/srt.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* libsrt_peer.c */
_Noreturn void fail(const char *what);
void pause_micros(long micros);

/* libsrt_orders.c */
void obey(SRTSOCKET socket, int largest_message);

/* libsrt_stream.c */
void start_receiving(SRTSOCKET socket, int largest_message);
void start_sending(int messages_per_tick, int messages);
uint32_t messages_sent(void);
void report_received(uint32_t count);
void await_end(void);
void stop_streams(void);

/* libsrt_group.c */
void add_link(SRTSOCKET group, int port, int weight);
void close_link(SRTSOCKET group, int weight);
void await_links(SRTSOCKET group, int count);
