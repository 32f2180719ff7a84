//! The plug-in between real swarms on loopback. Most tests run once on each transport.

/// Makes a test on each of these transports from each of these functions.
macro_rules! on {
    ($transports:tt: $($test:ident),+ $(,)?) => { $(on!(@module $test $transports);)+ };
    (@module $test:ident [$($name:ident),+]) => {
        mod $test {
            $(
                #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
                async fn $name() {
                    let over = stringify!($name).parse().unwrap();
                    crate::support::soon(super::$test(over)).await;
                }
            )+
        }
    };
}

mod bare_peers;
mod builder;
mod closes;
mod deadlines;
mod denials;
mod executors;
mod lazy;
mod limits;
mod mixed;
mod own_codes;
mod peer_manager;
mod races;
mod redial;
mod relayed;
mod reporting;
mod requests;
mod streams;
mod support;
mod upstream;
mod wiring;
