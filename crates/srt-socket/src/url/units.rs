//! The values of options: switches, and numbers with or without a unit.

use std::time::Duration;

type Parsed<T> = Result<T, String>;

/// The handshake has 16 bits of milliseconds for a latency.
const MAX_LATENCY_MS: u64 = u16::MAX as u64;

pub(super) fn switch(text: &str) -> Parsed<bool> {
    match text.to_ascii_lowercase().as_str() {
        "1" | "yes" | "on" | "true" => Ok(true),
        "0" | "no" | "off" | "false" => Ok(false),
        _ => Err("it must be 1 or 0, yes or no, on or off, true or false".to_owned()),
    }
}

/// Decimal, or hexadecimal after `0x`.
pub(super) fn whole<T: TryFrom<u64>>(text: &str) -> Parsed<T> {
    let number = match text.strip_prefix("0x").or_else(|| text.strip_prefix("0X")) {
        Some(digits) => u64::from_str_radix(digits, 16),
        None => text.parse(),
    };
    narrow(number.map_err(|_| "it must be a whole number, 0 or more")?)
}

fn narrow<T: TryFrom<u64>>(number: u64) -> Parsed<T> {
    T::try_from(number).map_err(|_| format!("{number} is too large"))
}

/// A limit that -1 and 0 lift.
pub(super) fn limit<T>(text: &str, parse: fn(&str) -> Parsed<T>) -> Parsed<Option<T>> {
    if matches!(text, "-1" | "0") { Ok(None) } else { parse(text).map(Some) }
}

/// The number times what `factor` makes of its suffix.
fn scaled(text: &str, factor: impl FnOnce(&str) -> Option<f64>) -> Option<u64> {
    let suffix_starts = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
    let (number, suffix) = text.split_at(suffix_starts);
    // The cast saturates, and the setters refuse what is too large.
    Some((number.parse::<f64>().ok()? * factor(suffix)?).round() as u64)
}

fn duration(text: &str, bare_micros: f64, bare_unit: &str) -> Parsed<Duration> {
    let micros = scaled(text, |suffix| match suffix.to_ascii_lowercase().as_str() {
        "" => Some(bare_micros),
        "us" | "µs" | "μs" => Some(1.0),
        "ms" => Some(1e3),
        "s" => Some(1e6),
        _ => None,
    });
    micros
        .map(Duration::from_micros)
        .ok_or_else(|| format!("it must be a number of {bare_unit}, or end in us, ms or s"))
}

pub(super) fn micros(text: &str) -> Parsed<Duration> {
    duration(text, 1.0, "microseconds")
}

pub(super) fn millis(text: &str) -> Parsed<Duration> {
    duration(text, 1e3, "milliseconds")
}

pub(super) fn seconds(text: &str) -> Parsed<Duration> {
    duration(text, 1e6, "seconds")
}

/// A time that libsrt's tools count in milliseconds and ffmpeg in microseconds.
pub(super) fn latency(text: &str) -> Parsed<Duration> {
    match text.parse::<u64>() {
        Ok(number) if number > MAX_LATENCY_MS => Err(format!(
            "{number} looks like ffmpeg's microseconds, and the unit here is milliseconds; write {} \
             or {number}us",
            number / 1000
        )),
        _ => millis(text),
    }
}

/// A time whose unit differs from tool to tool, so that only a large bare number is clear.
pub(super) fn io_timeout(text: &str) -> Parsed<Duration> {
    match text.parse::<f64>() {
        Ok(number) if number < 100_000.0 => {
            Err("ffmpeg counts it in microseconds and other tools do not; add a unit, as in 5s"
                .into())
        }
        _ => micros(text),
    }
}

/// Splits `k`, `M`, `G`, `Ki`, `Mi` or `Gi` off a suffix.
fn multiplier(suffix: &str) -> (f64, &str) {
    let power = match suffix.as_bytes().first() {
        Some(b'k' | b'K') => 1,
        Some(b'm' | b'M') => 2,
        Some(b'g' | b'G') => 3,
        _ => return (1.0, suffix),
    };
    match suffix[1..].strip_prefix('i') {
        Some(unit) => (1024_f64.powi(power), unit),
        None => (1000_f64.powi(power), &suffix[1..]),
    }
}

pub(super) fn bytes(text: &str) -> Parsed<usize> {
    let bytes = scaled(text, |suffix| match multiplier(suffix) {
        (factor, "" | "B") => Some(factor),
        _ => None,
    });
    narrow(bytes.ok_or("it must be a number of bytes, such as 1316, 64kB or 8MiB")?)
}

pub(super) fn bytes_per_second(text: &str) -> Parsed<u64> {
    let rate = scaled(text, |suffix| match multiplier(suffix) {
        (factor, "" | "B" | "B/s" | "Bps") => Some(factor),
        (factor, "bit" | "bit/s" | "b/s" | "bps") => Some(factor / 8.0),
        _ => None,
    });
    Ok(rate.ok_or("it must be a number of bytes per second, or a rate such as 10Mbps or 2MB/s")?)
}

/// `1.4.2`, or libsrt's `0x010402`.
pub(super) fn version(text: &str) -> Parsed<u32> {
    let parts: Option<Vec<u8>> = text.split('.').map(|part| part.parse().ok()).collect();
    match (parts.as_deref(), whole(text).map(u32::to_be_bytes)) {
        (Some(&[major, minor, patch]), _) | (_, Ok([0, major, minor, patch])) => {
            Ok(u32::from_be_bytes([0, major, minor, patch]))
        }
        _ => Err("it must be a version such as 1.4.2 or 0x010402".to_owned()),
    }
}
