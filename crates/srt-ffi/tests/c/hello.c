// A short connection. It prints the close reason that the listener's end has heard.

#include "check.h"

int main(void) {
    alarm(TIME_LIMIT / 1000);
    SRTSOCKET listener = listening(srt_create_socket()), caller = srt_create_socket();
    OK(call(caller, listener));
    SRTSOCKET accepted = accept_from(listener);
    send_numbers(caller, 0, 3);
    OK(srt_close_withreason(caller, 4242));
    receive_numbers(accepted, 0, 3);
    FAILS(srt_recv(accepted, (char[1500]){0}, 1500), SRT_ECONNLOST);
    SRT_CLOSE_INFO info;
    OK(srt_close_getreason(accepted, &info));
    printf("%d\n", info.peer);
    return srt_cleanup();
}
