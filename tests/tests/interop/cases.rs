//! Running the cases of one test side by side.

use std::{fmt::Debug, time::Duration};

use futures::{StreamExt, stream};

const AT_ONCE: usize = 8;
const TIME_LIMIT: Duration = Duration::from_secs(60);

/// Checks every case, and then names all that failed.
pub(crate) async fn check_all<C: Debug, F: Future<Output = ()> + Send + 'static>(
    cases: impl IntoIterator<Item = C>,
    check: impl Fn(C) -> F,
) {
    let run = async |case| {
        let name = format!("{case:?}");
        match tokio::spawn(tokio::time::timeout(TIME_LIMIT, check(case))).await {
            Ok(Ok(())) => None,
            Ok(Err(_)) => Some(format!("{name} hangs")),
            Err(panic) => Some(format!("{name}: {panic}")),
        }
    };
    let outcomes: Vec<_> = stream::iter(cases).map(run).buffer_unordered(AT_ONCE).collect().await;
    let failures: Vec<_> = outcomes.iter().flatten().map(String::as_str).collect();
    assert!(!outcomes.is_empty());
    assert!(
        failures.is_empty(),
        "{} of {} cases failed:\n{}",
        failures.len(),
        outcomes.len(),
        failures.join("\n")
    );
}

/// Each of `firsts` with each of `seconds`.
pub(crate) fn pairs<A: Copy, B: Copy>(
    firsts: impl IntoIterator<Item = A>,
    seconds: impl IntoIterator<Item = B> + Clone,
) -> Vec<(A, B)> {
    firsts.into_iter().flat_map(|a| seconds.clone().into_iter().map(move |b| (a, b))).collect()
}
