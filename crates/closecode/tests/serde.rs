//! The `serde` feature.

use closecode::{CloseCode, CloseInfo, Message, Origin, ResetCode, ResetInfo};
use serde_json::{from_str, from_value, json, to_value};

#[test]
fn codes_are_written_as_numbers_and_read_by_number_or_name() {
    assert_eq!(to_value((CloseCode::GATED, ResetCode::GATED)).unwrap(), json!([4103, 8]));
    assert_eq!(from_str::<[CloseCode; 2]>(r#"[4103, "gated"]"#).unwrap(), [CloseCode::GATED; 2]);
    let error = from_str::<ResetCode>("300").unwrap_err();
    assert!(error.to_string().contains("from 0 to 255"), "{error}");
}

#[test]
fn records_survive_a_round_trip() {
    let close = CloseInfo::remote(CloseCode::CLOSE).with_raw(7).with_message("bye");
    let value = to_value(&close).unwrap();
    assert_eq!((&value["by"], &value["message"]), (&json!("remote"), &json!("bye")));
    assert_eq!(from_value::<CloseInfo>(value).unwrap(), close);

    let wide = ResetInfo::from_wire(Origin::Local, 0x20000);
    for reset in [wide.clone(), wide.with_foreign_raw(0x20000)] {
        assert_eq!(from_value::<ResetInfo>(to_value(&reset).unwrap()).unwrap(), reset);
    }
}

/// A format that goes by position, such as postcard, cannot tell that a field was left out.
#[test]
fn a_record_has_the_same_fields_whatever_it_holds() {
    let fields = |info| to_value(info).unwrap().as_object().unwrap().len();
    let plain = ResetInfo::remote(ResetCode::NONE);
    assert_eq!(fields(plain.clone()), fields(plain.with_foreign_raw(1)));
}

#[test]
fn a_stored_message_keeps_the_limit() {
    let message: Message = from_value(json!("x".repeat(300))).unwrap();
    assert_eq!(message.as_str().len(), Message::MAX_LEN);
}
