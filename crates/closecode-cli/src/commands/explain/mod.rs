//! `closecode explain`

mod card;
mod raw_code;
mod wire;

use closecode::{CloseCode, ParseCodeError, ResetCode};

use self::card::Card;
use crate::{columns, failure::Failure, output::Output, transport::Transport};

const AFTER_HELP: &str = "\
Examples:
  closecode explain                     # every named close code
  closecode explain --stream            # every named reset code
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
}

pub(super) async fn run(args: Args, output: &Output) -> Result<(), Failure> {
    let cards = match (&args.code, args.from) {
        (None, _) if args.stream => ResetCode::NAMED.iter().copied().map(Card::reset).collect(),
        (None, _) => CloseCode::NAMED.iter().copied().map(Card::close).collect(),
        (Some(text), None) => vec![shared_code(text, args.stream)?],
        (Some(text), Some(transport)) if args.stream => vec![raw_code::reset(text, transport)?],
        (Some(text), Some(transport)) => raw_code::close(text, transport)?,
    };
    for card in &cards {
        output.json_only(card).await;
    }
    let palette = output.palette();
    let text = match args.code {
        Some(_) => cards.iter().map(|card| card.render(palette)).collect::<Vec<_>>().join("\n\n"),
        None => {
            let mut rows = vec![Card::summary_heading(palette)];
            rows.extend(cards.iter().map(Card::summary));
            columns::align(&rows)
        }
    };
    output.human_only(&text).await;
    Ok(())
}

fn shared_code(text: &str, stream: bool) -> Result<Card, Failure> {
    let card = if stream { text.parse().map(Card::reset) } else { text.parse().map(Card::close) };
    card.map_err(|error| {
        Failure::usage(match error {
            ParseCodeError::BadNumber { .. } => {
                format!("{error}; for a number seen on a transport, add --from")
            }
            _ if stream && text.parse::<CloseCode>().is_ok() => {
                format!("{text} is a close code, not a reset code; leave out --stream")
            }
            _ if raw_code::is_srt_name(text) => {
                format!("{text} is one of SRT's own names; add --from srt")
            }
            _ => error.to_string(),
        })
    })
}
