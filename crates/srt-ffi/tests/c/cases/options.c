// Socket options, and what the handshake makes of them.

#include "harness.h"

typedef struct { int option, size; int64_t value; } Setting;

static void expect(SRTSOCKET u, const Setting *settings, int count) {
    for (const Setting *it = settings; it < settings + count; it++) {
        int len = it->size == 1 ? 4 : it->size;
        OK(srt_getsockopt(u, 77, it->option, scratch, &len));
        if (len != it->size || get(u, it->option) != it->value)
            FAIL("option %d is %ld in %d bytes", it->option, (long)get(u, it->option), len);
    }
}

static int try_set(SRTSOCKET u, Setting it) {
    union { bool on; int number; int64_t wide; } value = {.wide = it.value};
    if (it.size == 1) value.on = it.value;
    if (it.size == 4) value.number = (int)it.value;
    return srt_setsockopt(u, 77, it.option, &value, it.size);
}

static const Setting BEFORE_BIND[] = {
    {SRTO_MSS, 4, 1400}, {SRTO_SNDBUF, 4, 1372 * 100}, {SRTO_RCVBUF, 4, 1372 * 200},
    {SRTO_UDP_SNDBUF, 4, 100000}, {SRTO_UDP_RCVBUF, 4, 100000}, {SRTO_REUSEADDR, 1, 0},
    {SRTO_IPTTL, 4, 9}, {SRTO_IPTOS, 4, 32},
};
static const Setting BEFORE_CONNECT[] = {
    {SRTO_FC, 4, 1000}, {SRTO_RCVLATENCY, 4, 150}, {SRTO_PEERLATENCY, 4, 150},
    {SRTO_TLPKTDROP, 1, 0}, {SRTO_NAKREPORT, 1, 0}, {SRTO_PAYLOADSIZE, 4, 1000},
    {SRTO_CONNTIMEO, 4, 9000}, {SRTO_PEERIDLETIMEO, 4, 9000}, {SRTO_KMREFRESHRATE, 4, 5000},
    {SRTO_KMPREANNOUNCE, 4, 100}, {SRTO_ENFORCEDENCRYPTION, 1, 0}, {SRTO_MINVERSION, 4, 0x10300},
};
static const Setting ANY_TIME[] = {
    {SRTO_SNDSYN, 1, 0}, {SRTO_SNDTIMEO, 4, 70}, {SRTO_RCVTIMEO, 4, 80}, {SRTO_MAXBW, 8, 1 << 24},
    {SRTO_INPUTBW, 8, 1 << 20}, {SRTO_MININPUTBW, 8, 1000}, {SRTO_OHEADBW, 4, 50},
    {SRTO_SNDDROPDELAY, 4, 300}, {SRTO_DRIFTTRACER, 1, 0}, {SRTO_LOSSMAXTTL, 4, 5},
};
#define EACH(it, settings) for (const Setting *it = settings; it < settings + COUNT(settings); it++)

CASE(options_have_defaults) {
    const Setting defaults[] = {
        {SRTO_MSS, 4, 1500}, {SRTO_SNDSYN, 1, 1}, {SRTO_RCVSYN, 1, 1}, {SRTO_FC, 4, 25600},
        {SRTO_SNDBUF, 4, 8192 * 1472}, {SRTO_RCVBUF, 4, 8192 * 1472}, {SRTO_RENDEZVOUS, 1, 0},
        {SRTO_SNDTIMEO, 4, -1}, {SRTO_RCVTIMEO, 4, -1}, {SRTO_REUSEADDR, 1, 1}, {SRTO_MAXBW, 8, -1},
        {SRTO_INPUTBW, 8, 0}, {SRTO_MININPUTBW, 8, 0}, {SRTO_OHEADBW, 4, 25}, {SRTO_LATENCY, 4, 120},
        {SRTO_RCVLATENCY, 4, 120}, {SRTO_PEERLATENCY, 4, 0}, {SRTO_PBKEYLEN, 4, 0},
        {SRTO_TLPKTDROP, 1, 1}, {SRTO_SNDDROPDELAY, 4, 0}, {SRTO_NAKREPORT, 1, 1},
        {SRTO_CONNTIMEO, 4, 3000}, {SRTO_DRIFTTRACER, 1, 1}, {SRTO_LOSSMAXTTL, 4, 0},
        {SRTO_MESSAGEAPI, 1, 1}, {SRTO_PAYLOADSIZE, 4, 1316}, {SRTO_ENFORCEDENCRYPTION, 1, 1},
        {SRTO_IPV6ONLY, 4, -1}, {SRTO_PEERIDLETIMEO, 4, 5000}, {SRTO_RETRANSMITALGO, 4, 1},
        {SRTO_KMSTATE, 4, SRT_KM_S_UNSECURED}, {SRTO_EVENT, 4, 0}, {SRTO_PEERVERSION, 4, 0},
        {SRTO_MINVERSION, 4, 0x10000}, {SRTO_VERSION, 4, srt_getversion()},
    };
    SRTSOCKET u = live_socket();
    expect(u, defaults, COUNT(defaults));
    EQ(*get_text(u, SRTO_STREAMID), 0);
    if (ours) EQ(srt_getversion(), SRT_VERSION_VALUE);
}

CASE(options_have_their_time) {
    SRTSOCKET u = live_socket();
    EACH(it, BEFORE_BIND) OK(try_set(u, *it));
    OK(srt_bind(u, AT(loopback(0))));
    EACH(it, BEFORE_BIND) FAILS(try_set(u, *it), SRT_EBOUNDSOCK);
    FAILS(TRY_SET(u, SRTO_TRANSTYPE, SRTT_FILE), SRT_EBOUNDSOCK);
    EACH(it, BEFORE_CONNECT) OK(try_set(u, *it));
    expect(u, BEFORE_CONNECT, COUNT(BEFORE_CONNECT));
    Pair pair = join(u, live_socket());
    EACH(it, BEFORE_CONNECT) FAILS(try_set(u, *it), SRT_ECONNSOCK);
    FAILS(TRY_SET(pair.listener, SRTO_LATENCY, 1), SRT_ECONNSOCK);
    EACH(it, ANY_TIME) OK(try_set(u, *it));
    expect(u, BEFORE_BIND, COUNT(BEFORE_BIND));
    expect(u, ANY_TIME, COUNT(ANY_TIME));
}

CASE(an_accepted_socket_inherits_options) {
    SRTSOCKET listener = live_socket(), caller = live_socket();
    EACH(it, BEFORE_BIND) OK(try_set(listener, *it));
    EACH(it, BEFORE_CONNECT) OK(try_set(listener, *it));
    EACH(it, ANY_TIME) OK(try_set(listener, *it));
    SET_TEXT(listener, SRTO_STREAMID, "the listener's");
    SET_TEXT(caller, SRTO_STREAMID, "not \xff UTF-8");
    SRTSOCKET accepted = join(caller, listener).accepted;
    expect(accepted, BEFORE_BIND, COUNT(BEFORE_BIND));
    expect(accepted, BEFORE_CONNECT, COUNT(BEFORE_CONNECT));
    expect(accepted, ANY_TIME, COUNT(ANY_TIME));
    CHECK(!strcmp(get_text(accepted, SRTO_STREAMID), "not \xff UTF-8"));
    FAILS(srt_getsockflag(accepted, SRTO_STREAMID, scratch, &(int){11}), SRT_EINVPARAM);
}

CASE(bad_options_are_refused) {
    const Setting bad[] = {
        {SRTO_MSS, 4, 75}, {SRTO_MSS, 8, 1400}, {SRTO_MSS, 1, 1}, {SRTO_MAXBW, 4, 1000},
        {SRTO_MAXBW, 8, -2}, {SRTO_OHEADBW, 4, 4}, {SRTO_OHEADBW, 4, 101}, {SRTO_FC, 4, 31},
        {SRTO_RCVBUF, 4, 0}, {SRTO_LATENCY, 4, -1}, {SRTO_PBKEYLEN, 4, 17}, {SRTO_RCVTIMEO, 4, -2},
        {SRTO_PAYLOADSIZE, 4, 1457}, {SRTO_TRANSTYPE, 4, SRTT_INVALID}, {SRTO_IPTTL, 4, 256},
        {SRTO_LINGER, 4, 1}, {SRTO_MAXREXMITBW, 8, 1000}, {999, 4, 0},
    };
    SRTSOCKET u = live_socket();
    EACH(it, bad) {
        if (try_set(u, *it) != -1 || srt_getlasterror(NULL) != SRT_EINVPARAM)
            FAIL("option %d takes %ld in %d bytes", it->option, (long)it->value, it->size);
    }
    memset(scratch, 'a', 513);
    FAILS(srt_setsockflag(u, SRTO_STREAMID, scratch, 513), SRT_EINVPARAM);
    OK(srt_setsockflag(u, SRTO_STREAMID, scratch, 512));
    FAILS(srt_setsockflag(u, SRTO_PASSPHRASE, scratch, 9), SRT_EINVPARAM);
    FAILS(srt_setsockflag(u, SRTO_PASSPHRASE, scratch, 81), SRT_EINVPARAM);
    FAILS(srt_setsockflag(u, SRTO_CONGESTION, scratch, 4), SRT_EINVPARAM);
    FAILS(srt_setsockflag(u, SRTO_PACKETFILTER, scratch, 4), SRT_EINVPARAM);
    EQ(srt_getsockflag(u, SRTO_PASSPHRASE, scratch, &(int){100}), -1);
    EQ(TRY_SET(u, SRTO_STATE, 1), -1);
    EQ(strlen(get_text(join(u, live_socket()).accepted, SRTO_STREAMID)), 512);
}

CASE(transtype_resets_other_options) {
    const Setting file[] = {
        {SRTO_RCVLATENCY, 4, 0}, {SRTO_TLPKTDROP, 1, 0}, {SRTO_NAKREPORT, 1, 0},
        {SRTO_MESSAGEAPI, 1, 0}, {SRTO_PAYLOADSIZE, 4, 0}, {SRTO_SNDDROPDELAY, 4, -1},
    };
    SRTSOCKET u = live_socket();
    struct linger linger;
    SET(u, SRTO_LATENCY, 500);
    SET(u, SRTO_PAYLOADSIZE, 188);
    SET(u, SRTO_TRANSTYPE, SRTT_FILE);
    expect(u, file, COUNT(file));
    OK(srt_getsockflag(u, SRTO_LINGER, &linger, &(int){sizeof linger}));
    CHECK(linger.l_onoff && linger.l_linger == 180);
    SET(u, SRTO_TRANSTYPE, SRTT_LIVE);
    EQ(get(u, SRTO_LATENCY), 120);
    EQ(get(u, SRTO_PAYLOADSIZE), 1316);
    OK(srt_getsockflag(u, SRTO_LINGER, &linger, &(int){sizeof linger}));
    CHECK(!linger.l_onoff);
}

CASE(the_receive_buffer_is_held_to_limits) {
    SRTSOCKET u = live_socket();
    SET(u, SRTO_RCVBUF, 1);
    EQ(get(u, SRTO_RCVBUF), 32 * 1472);
    SET(u, SRTO_FC, 100);
    SET(u, SRTO_RCVBUF, 1 << 24);
    EQ(get(u, SRTO_RCVBUF), 100 * 1472);
}

CASE(the_handshake_settles_options) {
    SRTSOCKET caller = live_socket(), listener = live_socket();
    SET(caller, SRTO_RCVLATENCY, 30);
    SET(caller, SRTO_PEERLATENCY, 90);
    SET(listener, SRTO_RCVLATENCY, 50);
    SET(listener, SRTO_PEERLATENCY, 70);
    SET(listener, SRTO_MSS, 1000);
    SRTSOCKET accepted = join(caller, listener).accepted;
    EQ(get(caller, SRTO_RCVLATENCY), 70);
    EQ(get(caller, SRTO_PEERLATENCY), 90);
    EQ(get(accepted, SRTO_LATENCY), 90);
    EQ(get(accepted, SRTO_PEERLATENCY), 70);
    EQ(get(caller, SRTO_MSS), 1000);
    CHECK(get(caller, SRTO_PEERVERSION) >= 0x10500);
    EQ(get(caller, SRTO_ISN), get(accepted, SRTO_ISN));
    if (!ours) return;
    int payload = get(caller, SRTO_PAYLOADSIZE);
    CHECK(payload <= 1000 - 44);
    EQ(srt_send(caller, scratch, payload), payload);
    EQ(srt_recv(accepted, scratch, payload), payload);
}

OWN_CASE(hints_are_taken) {
    const Setting hints[] = {
        {SRTO_SENDER, 1, 1}, {SRTO_RETRANSMITALGO, 4, 0}, {SRTO_GROUPMINSTABLETIMEO, 4, 100},
        {SRTO_MAXREXMITBW, 8, -1},
    };
    SRTSOCKET u = live_socket();
    EACH(it, hints) OK(try_set(u, *it));
    exchange(u, join(u, live_socket()).accepted);
    expect(u, hints, COUNT(hints));
}

// It is refused with a cause, or else the handshake ends. A caught panic would give SRT_EUNKNOWN.
OWN_CASE(extreme_option_values_are_safe) {
    const int64_t values[] = {INT32_MIN, -1, 0, 1, 76, INT32_MAX, INT64_MAX};
    SRTSOCKET listener = listening(live_socket());
    srt_setloglevel(LOG_CRIT);
    for (int option = 0; option < SRTO_E_SIZE; option++) {
        if (option == SRTO_RCVSYN || option == SRTO_RENDEZVOUS || option == SRTO_CONNTIMEO) continue;
        for (int at = 0; at < COUNT(values); at++) {
            SRTSOCKET u = live_socket();
            Setting setting = {option, values[at] > INT32_MAX ? 8 : 4, values[at]};
            if (!try_set(u, setting) && !call(u, listener)) {
                SRTSOCKET accepted = accept_from(listener);
                EQ(srt_send(u, "a", 1), 1);
                stats_of(u);
                OK(srt_close(accepted));
            }
            OK(srt_close(u));
            if (srt_getlasterror(NULL) == SRT_EUNKNOWN) FAIL("option %d, value %d", option, at);
        }
    }
}

CASE(unlike_modes_are_refused) {
    SRTSOCKET caller = file_socket();
    FAILS(call(caller, listening(live_socket())), SRT_ECONNREJ);
    EQ(srt_getrejectreason(caller), SRT_REJ_MESSAGEAPI);
}

CASE(fec_is_negotiated_and_rebuilds) {
    SRTSOCKET caller = live_socket(), listener = live_socket(), unlike = live_socket();
    SET_TEXT(caller, SRTO_PACKETFILTER, "fec,cols:4,arq:never");
    SET_TEXT(listener, SRTO_PACKETFILTER, "fec,cols:4,rows:1");
    SET(listener, SRTO_LATENCY, 500);
    Relay *relay;
    Pair pair = join_through(&relay, caller, listener);
    CONTAINS(get_text(pair.accepted, SRTO_PACKETFILTER), "arq:never");
    CONTAINS(get_text(caller, SRTO_PACKETFILTER), "rows:1");
    relay->lose = 2;
    send_numbers(caller, 0, 9);
    receive_numbers(pair.accepted, 0, 9);
    EQ(stats_of(pair.accepted).pktRcvFilterSupplyTotal, 1);
    EQ(stats_of(caller).pktSndFilterExtraTotal, 2);

    SET_TEXT(unlike, SRTO_PACKETFILTER, "fec,cols:5");
    FAILS(call(unlike, listener), SRT_ECONNREJ);
    EQ(srt_getrejectreason(unlike), SRT_REJ_FILTER);
}

CASE(a_number_may_come_without_its_length) {
    SRTSOCKET u = srt_create_socket();
    OK(srt_setsockflag(u, SRTO_LOSSMAXTTL, &(int){7}, 0));
    EQ(get(u, SRTO_LOSSMAXTTL), 7);
}
