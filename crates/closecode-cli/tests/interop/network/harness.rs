//! The hosts behave as the other tests suppose.

use std::{io::ErrorKind, time::Duration};

use closecode_tests::netns::{Host, isolated};

#[test]
fn a_router_forwards_both_families_and_a_filter_refuses_sends() {
    isolated(|| {
        let (router, near, far) = (Host::router(), Host::new(), Host::new());
        router.serve(&near, 1);
        router.serve(&far, 2);
        for (from, to) in [("10.0.1.2:0", "10.0.2.2:5000"), ("[fd00:1::2]:0", "[fd00:2::2]:5000")] {
            let (sender, receiver) = (near.udp(from), far.udp(to));
            near.filter("output", "udp dport 5000 drop");
            assert_eq!(sender.send_to(b"no", to).unwrap_err().kind(), ErrorKind::PermissionDenied);
            near.clear_filters();

            sender.send_to(b"yes", to).unwrap();
            receiver.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
            assert_eq!(receiver.recv_from(&mut [0; 8]).unwrap(), (3, sender.local_addr().unwrap()));
        }
    });
}
