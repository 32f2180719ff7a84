//! The example programs, up to their `main`.

#[path = "../../examples/relay.rs"]
#[expect(dead_code)]
mod relay;
#[path = "../../examples/tally.rs"]
#[expect(dead_code)]
mod tally;

use crate::bounded;

#[tokio::test]
async fn the_relay_passes_on_messages_that_are_larger_than_its_own() {
    let seen = bounded(relay::demonstrate()).await.unwrap();
    assert!(seen == [[1; 1456], [2; 1456], [3; 1456]].concat(), "{} bytes", seen.len());
}

#[tokio::test]
async fn the_tally_lamp_goes_on_and_off() {
    let lamp = bounded(tally::demonstrate()).await.unwrap();
    assert_eq!(lamp, [false, true, false]);
}
