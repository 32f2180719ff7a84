//! Options by name, as a C library or a URL sets them.

use crate::{
    Config, ConfigErrorKind, Mode, OptionUnit,
    OptionValue::{self, Bool, Duration, Int, Text},
    SocketOption::{self, *},
    sim::ms,
};

fn with(options: &[(SocketOption, OptionValue)]) -> Config {
    let mut config = Config::live();
    for (option, value) in options {
        config.set_option(*option, value.clone()).unwrap();
    }
    config
}

#[test]
fn each_option_takes_its_own_default() {
    for &option in SocketOption::ALL.iter().filter(|&&it| it != Passphrase) {
        let default = option.default_value().unwrap();
        assert_eq!(with(&[(option, default.clone())]).option(option), Some(default));
    }
    assert_eq!(with(&[(Passphrase, Text("0123456789".into()))]).option(Passphrase), None);
}

#[test]
fn each_option_reads_back_the_ends_of_its_range_and_refuses_what_is_beyond() {
    for &option in SocketOption::ALL {
        let value = |number: i64| match option.unit() {
            OptionUnit::Text => Text("x".repeat(number as usize)),
            _ => Int(number),
        };
        let Some((least, most)) = option.range().map(|range| range.into_inner()) else { continue };
        let mut config = with(&[(KmRefreshRate, Int(1 << 30))]);
        for number in [least, most] {
            config.set_option(option, value(number)).unwrap();
            let expected = match (option, option.unit()) {
                (Passphrase, _) => None,
                (MinVersion | KmPreAnnounce, _) if number == 0 => option.default_value(),
                (_, OptionUnit::Milliseconds) => Some(Duration(ms(number as u64))),
                (_, OptionUnit::Seconds) => Some(Duration(ms(1000 * number as u64))),
                _ => Some(value(number)),
            };
            assert_eq!(config.option(option), expected, "{option:?}");
        }
        let below = (option.unit() != OptionUnit::Text).then_some(-2);
        let beyond = [most.checked_add(1), (least > 1).then_some(least - 1), below];
        for number in beyond.into_iter().flatten() {
            let before = format!("{config:?}");
            let error = config.set_option(option, value(number)).unwrap_err();
            assert_eq!((error.option(), error.kind()), (Some(option), ConfigErrorKind::OutOfRange));
            assert_eq!(format!("{config:?}"), before);
        }
    }
}

#[test]
fn each_option_refuses_another_type_and_each_switch_flips() {
    for &option in SocketOption::ALL {
        let is_switch = option.unit() == OptionUnit::Switch;
        let wrong = if is_switch { Int(1) } else { Bool(true) };
        let error = Config::live().set_option(option, wrong).unwrap_err();
        assert_eq!((error.option(), error.kind()), (Some(option), ConfigErrorKind::Invalid));

        for on in [true, false].into_iter().filter(|_| is_switch) {
            let config =
                with(&[(TransType, Int((option == MessageApi).into())), (option, Bool(on))]);
            assert_eq!(config.option(option), Some(Bool(on)), "{option:?}");
        }
    }
}

#[test]
fn the_mode_follows_transtype_and_messageapi_unless_something_needs_live() {
    assert_eq!(with(&[(TransType, Int(1)), (Congestion, Text("file".into()))]).mode, Mode::Stream);
    assert_eq!(with(&[(TransType, Int(1)), (MessageApi, Bool(true))]).mode, Mode::Message);
    let mut config = with(&[(PacketFilter, Text("fec,cols:4".into()))]);
    for (option, value, at_fault) in [
        (TransType, Int(1), TransType),
        (MessageApi, Bool(false), MessageApi),
        (Congestion, Text("file".into()), Congestion),
        (GroupConnect, Bool(true), PacketFilter),
    ] {
        let error = config.set_option(option, value).unwrap_err();
        assert_eq!((error.option(), error.kind()), (Some(at_fault), ConfigErrorKind::Conflict));
    }
}

#[test]
fn what_a_group_needs_cannot_be_turned_off_afterwards() {
    let mut config = with(&[(GroupConnect, Bool(true))]);
    for (option, value) in [
        (TlPktDrop, Bool(false)),
        (TsbpdMode, Bool(false)),
        (PacketFilter, Text("fec,cols:4".into())),
    ] {
        let error = config.set_option(option, value).unwrap_err();
        assert_eq!((error.option(), error.kind()), (Some(option), ConfigErrorKind::Conflict));
    }
}

#[test]
fn the_input_bandwidth_counts_while_maxbw_is_zero_in_any_order() {
    let limit = |options: &[_]| {
        crate::congestion::LiveCc::new(std::time::Instant::now(), &with(options)).max_bandwidth()
    };
    let (input, relative, unlimited) = ((InputBw, Int(8000)), (MaxBw, Int(0)), (MaxBw, Int(-1)));
    assert_eq!(limit(&[input.clone(), relative.clone()]), 10_000.0);
    assert_eq!(limit(&[relative.clone(), input.clone()]), 10_000.0);
    assert_eq!(limit(&[relative, unlimited, input]), 125e6);
}

#[test]
fn only_some_options_change_once_connected() {
    let mut changed = Vec::new();
    for &option in SocketOption::ALL {
        match Config::live().change_option(option, option.default_value().unwrap_or(Int(0))) {
            Ok(()) => changed.push(option),
            Err(error) => assert_eq!(error.kind(), ConfigErrorKind::Connected),
        }
    }
    assert_eq!(changed, [LossMaxTtl, SndDropDelay, Linger, MaxBw, InputBw, MinInputBw, OheadBw]);
}

#[test]
fn typed_setters_name_their_option_and_keep_their_texts() {
    let live = Config::live;
    for (result, option, text) in [
        (live().with_mss(9000), Some(Mss), "MSS must be from 76 to 1500 bytes, not 9000"),
        (
            live().with_latency(ms(70_000)),
            Some(Latency),
            "latency must be from 0ns to 65.535s, not 70s",
        ),
        (
            live().with_key_refresh(10, 6),
            Some(KmPreAnnounce),
            "key announcement lead must be from 0 to 5 packets, not 6",
        ),
        (
            live().with_user_data_queue(0),
            None,
            "user data queue must be from 1 to 65536 packets, not 0",
        ),
    ] {
        let error = result.unwrap_err();
        assert_eq!((error.option(), error.to_string().as_str()), (option, text));
    }
}

#[test]
fn debug_output_leaves_text_out() {
    assert_eq!(format!("{:?}", [Text("open-sesame".into()), Int(7)]), "[Text(..), Int(7)]");
}
