//! The two code spaces.

use closecode::{Advice, CloseCode, CodeRange, Error, ResetCode, WideCode};

#[test]
fn names_parse_however_they_are_typed() {
    for text in
        ["DIAL_CANCELED", "dial-canceled", " Dial_Canceled\n", "supplanted", "4100", "0X1004"]
    {
        assert_eq!(text.parse(), Ok(CloseCode::DIAL_CANCELED), "{text}");
    }
    for text in ["rejected", "Rate-Limited", "3", "0x03"] {
        assert_eq!(text.parse(), Ok(ResetCode::REJECTED), "{text}");
    }
}

#[test]
fn every_code_parses_from_its_own_text() {
    let unnamed = [1, 0xFFF, 0x1009, 0x10000, u32::MAX].map(CloseCode::new);
    for &code in CloseCode::NAMED.iter().chain(&unnamed) {
        assert_eq!(code.to_string().parse(), Ok(code));
    }
    for code in (0..=255).map(ResetCode::new) {
        assert_eq!(code.to_string().parse(), Ok(code));
    }
}

#[test]
fn bad_text_names_its_cause() {
    let close = |text: &str| text.parse::<CloseCode>().unwrap_err().to_string();
    assert_eq!(close("gatd"), r#"unknown code name "gatd"; did you mean GATED?"#);
    assert_eq!(
        close("dial-cancelled"),
        r#"unknown code name "dial-cancelled"; did you mean DIAL_CANCELED?"#
    );
    assert_eq!(close(""), r#"unknown code name """#);
    for text in ["4294967296", "-1", "0x", "0xZZ", "12abc"] {
        assert_eq!(close(text), format!("{text:?} is not a whole number from 0 to 4294967295"));
    }
    assert_eq!(
        "256".parse::<ResetCode>().unwrap_err().to_string(),
        r#""256" is not a whole number from 0 to 255"#
    );
    assert!("CLOSE".parse::<ResetCode>().is_err());
}

#[test]
fn unnamed_codes_keep_their_number_and_give_no_advice() {
    let code = CloseCode::new(0x1009);
    assert_eq!((code.name(), code.advice()), (None, Advice::NoneGiven));
    assert_eq!((code.range(), code.to_string().as_str()), (CodeRange::Libp2p, "0x1009"));
    assert_eq!(CloseCode::new(0x10000).range(), CodeRange::Application);
    assert_eq!(ResetCode::new(128).range(), CodeRange::Application);
}

#[test]
fn read_only_codes_cannot_be_sent() {
    for value in [1, 0xFFF, 0x1008] {
        let result = CloseCode::new(value).check_sendable();
        assert!(matches!(result, Err(Error::UnsendableCloseCode(_))), "{value}");
    }
    for value in [0, 0x1000, 0x1009, 0x10FF, 0x10000, u32::MAX] {
        assert!(CloseCode::new(value).check_sendable().is_ok(), "{value}");
    }
    let unsendable: Vec<_> =
        (0..=255).map(ResetCode::new).filter(|code| code.check_sendable().is_err()).collect();
    assert_eq!(unsendable, [ResetCode::CODE_OUT_OF_RANGE]);
}

#[test]
fn reset_codes_use_the_deployed_wire_numbers() {
    let pairs = [(0, 0), (1, 0x1001), (8, 0x1008), (127, 0x107F), (128, 0x10080), (255, 0x100FF)];
    for (value, wire) in pairs {
        assert_eq!(ResetCode::new(value).to_wire(), wire);
        assert_eq!(ResetCode::from_wire(wire.into()), ResetCode::new(value));
    }
    assert_eq!(ResetCode::from_wire(0x1000), ResetCode::PROTOCOL_NEGOTIATION_FAILED);
    for raw in [1, 3, 0xFFF, 0x1080, 0x10000, 0x1007F, 0x10100, 0x1_0000_1003, u64::MAX] {
        assert_eq!(ResetCode::from_wire(raw), ResetCode::CODE_OUT_OF_RANGE, "{raw:#x}");
    }
}

#[test]
fn wide_codes_start_above_the_narrow_ones() {
    assert_eq!(WideCode::new(0x100FF), None);
    assert_eq!(WideCode::new(0x10100), Some(WideCode::MIN));
}
