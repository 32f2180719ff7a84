//! Parsers for the values of options.

use std::{error::Error, time::Duration};

use closecode::{CloseCode, Code, CodeRegistry, Definition, ParseCodeError};
use fundu::{DurationParser, TimeUnit};

use crate::codes;

type Invalid = Box<dyn Error + Send + Sync>;

/// Keeps deadlines within what an `Instant` can hold.
const LONGEST: Duration = Duration::from_secs(365 * 24 * 60 * 60);

pub(crate) fn sendable_close_code(text: &str, codes: &CodeRegistry) -> Result<CloseCode, Invalid> {
    let parsed = codes.parse_close(text);
    if let (Err(_), [reset, ..]) = (&parsed, &*codes::resets_named(codes, text)) {
        return Err(format!("{reset} needs --reset").into());
    }
    let code = parsed?;
    code.check_sendable()?;
    Ok(code)
}

/// A reset or wide code, for the streams of `protocol` if they have one.
pub(crate) fn sendable_reset_code(
    text: &str,
    codes: &CodeRegistry,
    protocol: Option<&str>,
) -> Result<Code, Invalid> {
    let named = codes::resets_named(codes, text);
    if let (Some(protocol), [first, ..]) = (protocol, &*named) {
        // Another protocol's number would mean something else to the peer.
        let applies = |it: &&Definition| codes.get(it.code(), Some(protocol)) == Some(*it);
        let elsewhere = || format!("{first} is no code of {protocol}; set --protocol");
        return Ok(named.iter().copied().find(applies).ok_or_else(elsewhere)?.code());
    }
    let parsed = codes::parse_reset(codes, text);
    if let (Err(ParseCodeError::UnknownName { .. }), Some(close)) =
        (&parsed, codes::parse_own_close(codes, text))
    {
        return Err(format!("{close} needs --close").into());
    }
    let code = parsed?;
    if let Code::Reset(code) = code {
        code.check_sendable()?;
    }
    Ok(code)
}

pub(crate) fn duration(text: &str) -> Result<Duration, Invalid> {
    const FORM: &str = "a duration is a number and a unit, such as 200ms, 3s, 2m or 1h";
    // Not humantime, which refuses `.5s` and `5.s`.
    const PARSER: DurationParser<'_> = DurationParser::builder()
        .time_units(&[TimeUnit::MilliSecond, TimeUnit::Second, TimeUnit::Minute, TimeUnit::Hour])
        .disable_exponent()
        .disable_infinity()
        .build();
    let parsed = PARSER.parse(text).map_err(|_| FORM)?;
    let has_unit = text.ends_with(char::is_alphabetic);
    if text.starts_with(['+', '-']) || !(has_unit || parsed.is_zero()) {
        return Err(FORM.into());
    }
    let duration = Duration::try_from(parsed).ok().filter(|&time| time <= LONGEST);
    Ok(duration.ok_or("a duration is at most a year")?)
}

pub(crate) fn nonzero_duration(text: &str) -> Result<Duration, Invalid> {
    Ok(Some(duration(text)?).filter(|time| !time.is_zero()).ok_or("it must be longer than 0")?)
}

/// In bits per second. The unit is needed, because SRT's own options count bytes.
pub(crate) fn bit_rate(text: &str) -> Result<u64, Invalid> {
    const FORM: &str =
        "a rate is a number and a unit, such as 800kbps or 6Mbps, and at least 1kbps";
    let amount = ["bps", "bit/s", "bit"].iter().find_map(|unit| text.strip_suffix(unit));
    let amount = amount.ok_or(FORM)?;
    let prefixes = [('k', 1e3), ('K', 1e3), ('M', 1e6), ('G', 1e9)];
    let scaled = prefixes.iter().find_map(|&(prefix, by)| Some((amount.strip_suffix(prefix)?, by)));
    let (number, factor) = scaled.unwrap_or((amount, 1.0));
    let rate = number.parse::<f64>().map_err(|_| FORM)? * factor;
    Ok(Some(rate).filter(|rate| rate.is_finite() && *rate >= 1e3).ok_or(FORM)?.round() as u64)
}

/// From 0 to 1. A number above 1 can only be a percentage, with or without its sign.
pub(crate) fn share(text: &str) -> Result<f64, Invalid> {
    const FORM: &str = "a share is from 0 to 100%, such as 30% or 0.3";
    let percentage = text.strip_suffix('%');
    let number: f64 = percentage.unwrap_or(text).parse().map_err(|_| FORM)?;
    if percentage.is_none() && number == 1.0 {
        return Err("that could be 1% or 100%; add the sign".into());
    }
    let share = if percentage.is_some() || number > 1.0 { number / 100.0 } else { number };
    Ok(Some(share).filter(|share| (0.0..=1.0).contains(share)).ok_or(FORM)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_share_is_a_fraction_or_a_percentage() {
        for (text, value) in [("0", 0.0), ("0.3", 0.3), ("30", 0.3), ("30%", 0.3), ("0.5%", 0.005)]
        {
            assert_eq!(share(text).unwrap(), value, "{text}");
        }
    }

    #[test]
    fn durations_take_a_unit() {
        for (text, millis) in
            [("200ms", 200), ("3s", 3000), ("1.5s", 1500), ("2m", 120_000), ("1h", 3_600_000)]
        {
            assert_eq!(duration(text).unwrap(), Duration::from_millis(millis), "{text}");
        }
        assert_eq!(duration("0").unwrap(), Duration::ZERO);
        for (text, micros) in [
            (".5s", 500_000),
            ("5.s", 5_000_000),
            ("007ms", 7000),
            ("0.0", 0),
            ("0.25ms", 250),
            ("0.0001h", 360_000),
            ("1.00000000000000000000001s", 1_000_000),
        ] {
            assert_eq!(duration(text).unwrap(), Duration::from_micros(micros), "{text}");
        }
        assert!(
            duration(&format!("{}h", "9".repeat(40))).unwrap_err().to_string().contains("year")
        );
        for text in ["+1s", "-0s", "inf", "1S", "1m30s", ".s", "0.5"] {
            assert!(duration(text).is_err(), "{text}");
        }
        for text in ["", "5", "s", "-1s", "1e3s", "1.2.3s", "3 s", "3d", "9000h"] {
            assert!(duration(text).is_err(), "{text}");
        }
    }
}
