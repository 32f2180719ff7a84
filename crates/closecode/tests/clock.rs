//! `.ci/targets` also runs this on wasm32, where `SystemTime::now` panics.

use std::time::{Duration, UNIX_EPOCH};

use closecode::{CloseCode, CloseInfo, ResetCode, ResetInfo};

#[test]
fn records_have_the_time_of_day() {
    let start_of_2020 = UNIX_EPOCH + Duration::from_secs(1_577_836_800);
    assert!(CloseInfo::local(CloseCode::GATED).time() > start_of_2020);
    assert!(ResetInfo::local(ResetCode::REJECTED).time() > start_of_2020);
}
