use closecode::{CloseCode, ResetCode};

use crate::table;

#[test]
fn close_codes() {
    let listed = table("Close code").into_iter().map(|[name, value, alias, _, advice]| {
        let code: CloseCode = value.parse().unwrap();
        assert_eq!((code.name(), code.alias().unwrap_or("")), (Some(name), alias));
        assert_eq!(code.advice().to_string(), advice);
        code
    });
    assert_eq!(listed.collect::<Vec<_>>(), CloseCode::NAMED);
}

#[test]
fn reset_codes() {
    let listed = table("Reset code").into_iter().map(|[name, value, wire]| {
        let (code, namesake): (ResetCode, CloseCode) =
            (value.parse().unwrap(), name.parse().unwrap());
        assert_eq!(
            (code.name(), code.alias(), code.advice()),
            (Some(name), namesake.alias(), namesake.advice())
        );
        assert_eq!(format!("{:#X}", code.to_wire()), wire);
        code
    });
    assert_eq!(listed.collect::<Vec<_>>(), ResetCode::NAMED);
}
