//! What the `Connection` and `Stream` traits promise, checked on every transport.
//!
//! To add a transport, write a function in `transports.rs` that returns a connected client and
//! server, and name it in a `conformance!` line below. To add a case, write it in the file of its
//! topic and list it in the macro. Every case runs twice, with the client and server swapped.

mod close_codes;
mod delivery;
mod drops;
mod first_cause;
mod harness;
mod messages;
mod reset_codes;
mod resets;
mod streams;
mod traffic;
mod transports;

macro_rules! conformance {
    ($transport:ident) => {
        cases! { $transport:
            close_codes {
                the_transport_carries_everything,
                every_code_arrives_by_close,
                every_code_arrives_by_abort,
                unsendable_codes_leave_the_connection_open,
                all_200_codes_arrive_while_the_peer_uploads,
            }
            messages {
                empty_text_is_no_message,
                a_message_of_256_bytes_arrives_whole,
                a_longer_message_is_cut_at_a_character_boundary,
                control_characters_arrive_and_print_escaped,
            }
            first_cause {
                later_calls_do_not_change_it,
                the_peers_reason_stands_against_our_own,
                a_cancelled_close_goes_on,
                an_abort_keeps_the_reason_of_a_close_that_has_begun,
                both_sides_close_at_once,
                a_streams_first_reset_stands,
            }
            delivery {
                close_delivers_finished_streams_even_if_dropped,
                close_delivers_unfinished_streams_and_then_fails_them,
                close_right_after_a_large_write_delivers_all_of_it,
                close_in_mid_transfer_fails_both_ends_with_its_code,
                after_an_abort_the_reader_gets_a_prefix_and_the_code,
            }
            reset_codes {
                every_code_arrives,
                wide_codes_arrive,
                the_unsendable_code_leaves_the_stream_open,
            }
            resets {
                the_reader_gets_a_prefix_and_the_code,
                a_reset_wakes_the_peers_blocked_writer,
                a_blocked_writer_can_reset,
                a_reset_after_our_fin_leaves_end_of_file_intact,
                a_reset_after_the_peers_fin_reaches_its_reader,
                a_reset_is_not_overtaken_by_a_graceful_close,
            }
            streams {
                data_and_end_of_file_cross_both_ways,
                streams_fail_with_the_connections_reason_on_both_sides,
                open_and_accept_fail_with_the_reason_on_both_sides,
                a_close_wakes_blocked_calls_on_both_sides,
                streams_that_came_before_the_close_are_still_accepted,
            }
            drops {
                a_dropped_connection_closes_with_none,
                a_dropped_connection_delivers_and_fails_held_streams,
                a_dropped_stream_is_reset_with_none,
                a_dropped_stream_that_was_finished_reads_whole,
                a_stream_dropped_before_a_close_never_reads_as_complete,
            }
        }
    };
}

macro_rules! cases {
    ($transport:ident: $($topic:ident { $($case:ident,)* })*) => {
        mod $transport {$(
            mod $topic {$(
                #[test]
                fn $case() {
                    crate::harness::run(crate::transports::$transport, crate::$topic::$case);
                }
            )*}
        )*}
    };
}

conformance!(quic);
conformance!(yamux);
conformance!(srt);
conformance!(webtransport);
