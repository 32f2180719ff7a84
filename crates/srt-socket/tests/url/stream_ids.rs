//! The `#!::` syntax, alone and in an accept hook.

use srt_socket::{
    Config, ConnectError, Endpoint, Error, Intent, RejectCode, StreamId, StreamIdError,
};

use crate::{in_time, url};

#[test]
fn standard_and_custom_keys_are_read() {
    let id: StreamId =
        "#!::u=alice,r=a/b%20c,h=tv.example,s=7,t=file,m=bidirectional,x=1=2,".parse().unwrap();
    assert_eq!(
        [id.user(), id.resource(), id.host(), id.session(), id.get("x"), id.get("y")],
        [Some("alice"), Some("a/b%20c"), Some("tv.example"), Some("7"), Some("1=2"), None]
    );
    assert_eq!((id.kind(), id.intent(), id.pairs().count()), ("file", Intent::Bidirectional, 7));

    let bare: StreamId = "#!::".parse().unwrap();
    assert_eq!((bare.kind(), bare.intent(), bare.resource()), ("stream", Intent::Request, None));
}

#[test]
fn one_that_is_still_percent_encoded_reads_the_same() {
    let raw: StreamId = "#!::r=live/0,m=publish".parse().unwrap();
    for encoded in ["%23!::r=live/0,m=publish", "%23%21%3A%3Ar%3Dlive%2F0%2Cm%3Dpublish"] {
        assert_eq!(encoded.parse().as_ref(), Ok(&raw));
    }
}

#[test]
fn anything_else_is_an_error() {
    for (text, error) in [
        ("", StreamIdError::FreeForm),
        ("live/cam1", StreamIdError::FreeForm),
        ("%23!::r=%ff", StreamIdError::FreeForm),
        ("#!:{r=a}", StreamIdError::FreeForm),
        ("#!::r", StreamIdError::NotAPair),
        ("#!::=a", StreamIdError::NotAPair),
        ("#!::u=alice,u=root", StreamIdError::RepeatedKey),
        ("#!::m=steal", StreamIdError::UnknownIntent),
    ] {
        assert_eq!(text.parse::<StreamId>(), Err(error), "{text}");
    }
}

#[tokio::test]
async fn raw_and_encoded_spellings_reach_the_hook_as_one_stream_id() {
    let endpoint = Endpoint::bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let listener = endpoint
        .listen_with(|request| async move {
            match request.parsed_stream_id()?.resource() {
                Some("cam1") => Ok(Config::live()),
                _ => Err(RejectCode::NOTFOUND),
            }
        })
        .unwrap();
    let calling = |id| url(&format!("srt://{}?streamid={id}&latency=20", listener.local_addr()));

    for typed in ["#!::r=cam1", "%23!::r=cam1", "%23%21%3A%3Ar%3Dcam1"] {
        let _caller = in_time(calling(typed).open()).await.unwrap();
        let accepted = in_time(listener.accept()).await.unwrap();
        assert_eq!(accepted.stream_id().as_deref(), Some("#!::r=cam1"));
    }
    for (typed, expected) in [
        ("#!::r=cam2", RejectCode::NOTFOUND),
        ("cam1", RejectCode::BAD_REQUEST),
        ("#!::r=cam1,m=steal", RejectCode::BAD_MODE),
    ] {
        let error = in_time(calling(typed).open()).await.unwrap_err();
        assert!(matches!(error, Error::Connect(ConnectError::Rejected(code)) if code == expected));
    }
}
