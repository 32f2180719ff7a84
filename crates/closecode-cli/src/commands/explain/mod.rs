//! `closecode explain`

mod card;
mod raw_code;
mod wire;

use closecode::{CloseCode, Code, CodeRegistry, ParseCodeError, ResetCode};

use self::card::Card;
use crate::{codes, event::Event, failure::Failure, output::Output, transport::Transport};

const AFTER_HELP: &str = "\
Examples:
  closecode explain                     # every named close code
  closecode explain --stream            # every named reset code
  closecode explain --codes chain.toml  # with your own
  closecode explain rate-limited
  closecode explain 0x1007 --json
  closecode explain 1 --from yamux      # a GoAway's number
  closecode explain 4099 --from quic --stream
  closecode explain 1403 --from srt     # in a SHUTDOWN, and as a handshake rejection
  closecode explain SRT_REJ_BACKLOG --from srt";

#[derive(Debug, clap::Args)]
#[command(after_help = AFTER_HELP)]
pub(crate) struct Args {
    /// A name in any letter case, an alias, or a decimal or 0x number [default: list all]
    #[arg(allow_negative_numbers = true)]
    code: Option<String>,

    /// Look among the reset codes of streams, not the close codes of connections
    #[arg(long)]
    stream: bool,

    /// CODE is the raw number seen on this transport; for srt, SRT's own names work too
    #[arg(long, value_name = "TRANSPORT", requires = "code", ignore_case = true)]
    from: Option<Transport>,

    #[command(flatten)]
    pub(crate) files: codes::Files,
}

pub(super) async fn run(args: Args, codes: &CodeRegistry, output: &Output) -> Result<(), Failure> {
    let cards = match (&args.code, args.from) {
        (None, _) => named_codes(args.stream, codes),
        (Some(text), None) => shared_code(text, args.stream, codes)?,
        (Some(text), Some(transport)) if args.stream => raw_code::reset(text, transport, codes)?,
        (Some(text), Some(transport)) => raw_code::close(text, transport, codes)?,
    };
    for card in &cards {
        output.json_only(card).await;
    }
    let palette = output.palette();
    let text = match args.code {
        Some(_) => cards.iter().map(|card| card.render(palette)).collect::<Vec<_>>().join("\n\n"),
        None => Card::list(&cards, palette),
    };
    output.human_only(&text).await;
    if let Some(text) = other_reading(&args, codes) {
        output.event(&Event::Warning { text }).await;
    }
    Ok(())
}

fn named_codes(stream: bool, codes: &CodeRegistry) -> Vec<Card<'_>> {
    let mut cards: Vec<_> = match stream {
        true => ResetCode::NAMED.iter().copied().map(Card::reset).collect(),
        false => CloseCode::NAMED.iter().copied().map(Card::close).collect(),
    };
    let own = codes.iter().filter(|it| matches!(it.code(), Code::Close(_)) != stream);
    cards.extend(own.map(Card::defined));
    cards
}

fn shared_code<'a>(
    text: &str,
    stream: bool,
    codes: &'a CodeRegistry,
) -> Result<Vec<Card<'a>>, Failure> {
    let resets = codes::resets_named(codes, text);
    let code = match stream {
        true if !resets.is_empty() => return Ok(resets.into_iter().map(Card::defined).collect()),
        true => codes::parse_reset(codes, text),
        false => codes.parse_close(text).map(Code::Close),
    };
    code.map(|code| Card::all(code, codes)).map_err(|error| {
        Failure::usage(match error {
            ParseCodeError::BadNumber { .. } => {
                format!("{error}; for a number seen on a transport, add --from")
            }
            _ if stream && codes.parse_close(text).is_ok() => {
                format!("{text} is a close code, not a reset code; leave out --stream")
            }
            _ if !resets.is_empty() => {
                format!("{text} is a reset code, not a close code; add --stream")
            }
            _ if raw_code::is_srt_name(text) => {
                format!("{text} is one of SRT's own names; add --from srt")
            }
            _ => error.to_string(),
        })
    })
}

/// A codes file may use one of SRT's names, such as TIMEOUT, and then `--from` decides which is meant.
fn other_reading(args: &Args, codes: &CodeRegistry) -> Option<String> {
    let text = args.code.as_deref().filter(|text| !args.stream && raw_code::is_srt_name(text))?;
    let name = codes::parse_own_close(codes, text)?.name();
    Some(match args.from {
        Some(_) => format!("this is SRT's {name}; for the one in --codes, leave out --from"),
        None => format!("this is the {name} in --codes; for SRT's own, add --from srt"),
    })
}
