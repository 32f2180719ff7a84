// Passphrases, enforced or not, and the key states.

#include "harness.h"

#define ONE "one passphrase"
#define OTHER "another passphrase"

static SRTSOCKET with(const char *passphrase, bool is_enforced) {
    SRTSOCKET u = live_socket();
    SET_TEXT(u, SRTO_PASSPHRASE, passphrase);
    SET(u, SRTO_ENFORCEDENCRYPTION, is_enforced);
    return u;
}

CASE(equal_passphrases_secure_both_ways) {
    for (int length = 16; length <= 32; length += 8) {
        SRTSOCKET caller = with(ONE, true);
        SET(caller, SRTO_PBKEYLEN, length);
        SRTSOCKET accepted = join(caller, with(ONE, true)).accepted;
        exchange(caller, accepted);
        EQ(get(accepted, SRTO_PBKEYLEN), length);
        const int states[] = {SRTO_KMSTATE, SRTO_SNDKMSTATE, SRTO_RCVKMSTATE};
        for (int at = 0; at < COUNT(states); at++) {
            EQ(get(caller, states[at]), SRT_KM_S_SECURED);
            EQ(get(accepted, states[at]), SRT_KM_S_SECURED);
        }
    }
}

static void expect_refusal(SRTSOCKET caller, SRTSOCKET listener, int reason) {
    FAILS(call(caller, listening(listener)), SRT_ECONNREJ);
    EQ(srt_getrejectreason(caller), reason);
}

CASE(an_enforcing_listener_refuses) {
    for (int enforces = 0; enforces < 2; enforces++) {
        expect_refusal(with(ONE, enforces), with(OTHER, true), SRT_REJ_BADSECRET);
        expect_refusal(with(ONE, enforces), with("", true), SRT_REJ_UNSECURE);
        expect_refusal(with("", enforces), with(ONE, true), SRT_REJ_UNSECURE);
    }
}

CASE(an_enforcing_caller_refuses) {
    expect_refusal(with(ONE, true), with(OTHER, false), ours ? SRT_REJ_BADSECRET : SRT_REJ_UNSECURE);
    expect_refusal(with(ONE, true), with("", false), SRT_REJ_UNSECURE);
    expect_refusal(with("", true), with(ONE, false), SRT_REJ_UNSECURE);
}

CASE(without_enforcement_key_states_tell) {
    Pair pair = join(with(ONE, false), with(OTHER, false));
    EQ(get(pair.caller, SRTO_RCVKMSTATE), SRT_KM_S_BADSECRET);
    EQ(get(pair.accepted, SRTO_RCVKMSTATE), SRT_KM_S_BADSECRET);
    pair = join(with(ONE, false), with("", false));
    EQ(get(pair.caller, SRTO_SNDKMSTATE), SRT_KM_S_NOSECRET);
    EQ(get(pair.caller, SRTO_RCVKMSTATE), SRT_KM_S_UNSECURED);
    EQ(get(pair.accepted, SRTO_RCVKMSTATE), SRT_KM_S_NOSECRET);
    EQ(get(pair.accepted, SRTO_SNDKMSTATE), SRT_KM_S_UNSECURED);
    send_numbers(pair.caller, 0, 1);
    EVENTUALLY(stats_of(pair.accepted).pktRcvUndecryptTotal > 0);
}
