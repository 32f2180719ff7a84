//! The benchmark's program. It reads `/proc`, so elsewhere than on Linux it only says so.

#[cfg(target_os = "linux")]
#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    closecode_bench::run().await
}

#[cfg(not(target_os = "linux"))]
fn main() -> anyhow::Result<()> {
    anyhow::bail!("the benchmark runs only on Linux")
}
