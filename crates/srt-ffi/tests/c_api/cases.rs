//! One test for each case in `tests/c/cases`, which runs in a process and a directory of its own.

use crate::support::{CASES, cases_of, on_our_library, run};

fn run_case(name: &str) {
    let directory = tempfile::tempdir().unwrap();
    run(on_our_library(&*CASES).args(["ours", name]).current_dir(&directory));
}

macro_rules! cases {
    ($($file:ident { $($name:ident)* })*) => {
        const LISTED: &[&str] = &[$($(stringify!($name),)*)*];
        $(mod $file {$(
            #[test]
            fn $name() {
                super::run_case(stringify!($name));
            }
        )*})*
    };
}

#[test]
fn every_case_is_listed() {
    let mut defined = [cases_of("own"), cases_of("shared")].concat();
    defined.retain(|name| !LISTED.contains(&name.as_str()));
    assert!(defined.is_empty(), "add {defined:?} to this file");
}

cases! {
    blocking {
        a_read_times_out_or_does_not_block
        a_write_waits_for_room
        a_close_ends_an_accept
        a_close_ends_a_connect
        a_close_ends_a_read
        a_close_ends_a_write
        a_close_ends_the_other_waits
        cleanup_ends_blocked_calls
    }
    callbacks {
        a_listen_callback_admits_and_sets_options
        a_listen_callback_refuses
        a_connect_callback_hears_of_a_failure
        a_connect_callback_hears_of_a_break
        a_callback_may_close
        a_callback_may_clean_up
        a_callback_may_block_in_the_library
        a_log_handler_on_the_programs_thread_may_clean_up
        a_slow_user_data_callback_holds_up_nothing
        a_broken_socket_stays_while_its_user_data_callback_runs
        a_stuck_log_handler_holds_up_neither_closes_nor_callers
        a_listener_gets_its_callback_late_but_keeps_it
    }
    closing {
        both_ends_know_the_reason
        a_message_goes_with_the_reason
        reasons_outlive_their_sockets
        a_silent_peer_is_idle
        a_closed_listener_tells_its_backlog
        the_live_tail_survives_a_close_and_a_loss
        the_log_handler_gets_the_reason
        levels_and_areas_filter_the_log
        the_default_log_is_standard_error
    }
    connecting {
        states_follow_the_calls
        a_broken_socket_is_collected
        a_blocking_connect_times_out
        a_connect_need_not_block
        a_full_backlog_refuses
        sockets_share_a_port
        binds_conflict
        a_port_is_free_right_after_a_close
        ipv6_connects
        a_dual_stack_listener_maps_ipv4
        an_ipv6_socket_calls_a_mapped_address
        a_rendezvous_connects
        a_udp_socket_is_acquired
    }
    encryption {
        equal_passphrases_secure_both_ways
        an_enforcing_listener_refuses
        an_enforcing_caller_refuses
        without_enforcement_key_states_tell
    }
    epoll {
        epoll_is_level_triggered
        epoll_can_be_edge_triggered
        a_listener_is_writable_from_its_first_caller
        a_broken_socket_is_in_both_arrays
        epoll_reports_an_error_only_after_the_tail
        a_wait_ends_when_its_set_empties_or_goes
        a_flag_allows_an_empty_set
        epoll_watches_system_sockets
        short_arrays_are_not_overrun
        a_break_gives_all_three_events_to_a_reader
    }
    errors {
        calls_out_of_order_fail
        an_ended_connection_is_lost
        each_thread_keeps_its_last_error
        every_code_has_a_text
        stale_socket_ids_fail
        stale_epoll_ids_fail
        bad_addresses_fail
        null_pointers_and_bad_lengths_fail
    }
    groups {
        a_broadcast_group_delivers_once
        a_backup_group_switches_links
        a_member_fails_and_is_connected_again
        a_group_connects_again_after_its_end
        a_group_needs_only_one_member
        a_bond_is_accepted_over_two_listeners
        links_that_arrive_together_on_two_ports_all_become_members
        a_send_reports_the_member_that_carried_it
    }
    life {
        startups_are_counted
        the_clock_is_monotonic
        cleanup_leaves_no_thread_or_descriptor
        threads_start_and_clean_up_independently
        the_tail_survives_close_and_cleanup
        the_tail_survives_cleanup
        the_tail_survives_exit
        an_early_exit_handler_may_call
        a_thread_destructor_may_call
        a_late_exit_handler_may_call
        cleanup_does_not_wait_long_for_a_dead_peer
        a_forked_child_starts_afresh
        a_thread_is_cancelled_only_after_its_call
        cleanup_waits_out_the_linger_of_a_file
    }
    options {
        options_have_defaults
        options_have_their_time
        an_accepted_socket_inherits_options
        bad_options_are_refused
        transtype_resets_other_options
        the_receive_buffer_is_held_to_limits
        the_handshake_settles_options
        hints_are_taken
        extreme_option_values_are_safe
        unlike_modes_are_refused
        fec_is_negotiated_and_rebuilds
        a_number_may_come_without_its_length
    }
    transfer {
        live_messages_have_limits
        message_control_has_numbers_and_times
        extreme_times_are_safe
        large_messages_stay_whole_or_are_cut
        a_message_expires_with_its_ttl
        a_stream_has_no_boundaries_and_ends_with_0
        a_file_is_transferred
        a_sender_hears_that_a_file_cannot_be_stored
        statistics_have_totals_and_intervals
        statistics_count_loss_and_what_is_unacknowledged
        a_blocking_stream_write_is_whole
        a_zeroed_control_struct_loses_nothing
        a_message_with_an_old_source_time_is_sent
    }
}
