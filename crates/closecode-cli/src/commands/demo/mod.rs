//! `closecode demo`

mod loss;
mod relay;
mod table;
mod trial;

use futures::{StreamExt, stream};

use self::trial::{Code, Trial};
use crate::{failure::Failure, logs::Verbosity, output::Output, transport::Transport, values};

/// Keeps the run short even if every trial of a transport has to time out.
const TRIALS_AT_A_TIME: usize = 10;

const AFTER_HELP: &str = "\
Each code gets a connection of its own. Over SRT, close codes travel in the SHUTDOWN packet of a
bare connection, and reset codes in yamux on top of one.

Examples:
  closecode demo
  closecode demo --json
  closecode demo --loss 30%

Exit status: 0 if every code was read as it was sent, and otherwise 1. With --loss, a code that
does not arrive is no failure, and one that is read as another is.";

#[derive(Debug, clap::Args)]
#[command(after_help = AFTER_HELP)]
pub(crate) struct Args {
    #[command(flatten)]
    pub(crate) verbosity: Verbosity,

    /// Drop this share of UDP datagrams each way, such as 30% or 0.3, and show how many close codes
    /// arrive
    #[arg(long, value_name = "P", value_parser = values::share, allow_hyphen_values = true)]
    loss: Option<f64>,

    /// How many connections to close on each transport
    #[arg(long, value_name = "N", default_value_t = 100, requires = "loss")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=10_000))]
    trials: u16,
}

pub(super) async fn run(args: Args, output: &Output) -> Result<(), Failure> {
    match args.loss {
        Some(loss) => loss::run(loss, args.trials.into(), output).await,
        None => every_code(output).await,
    }
}

async fn every_code(output: &Output) -> Result<(), Failure> {
    let plan = Code::all_sendable()
        .flat_map(|code| Transport::BUILT.iter().map(move |&over| (code, over)));
    let mut running =
        stream::iter(plan).map(|(code, over)| Trial::run(code, over)).buffered(TRIALS_AT_A_TIME);
    let mut trials = Vec::new();
    while let Some(trial) = running.next().await {
        trials.push(trial);
    }

    // Only now, so that a slow reader of the output cannot make a trial time out.
    for trial in &trials {
        output.json_only(&trial.event()).await;
    }
    output.human_only(&table::render(&trials, output.palette())).await;
    outcome(&trials)
}

fn outcome(trials: &[Trial]) -> Result<(), Failure> {
    let problems: Vec<_> = trials.iter().filter_map(Trial::problem).collect();
    let Some(first) = problems.first() else { return Ok(()) };
    let (failed, all) = (problems.len(), trials.len());
    Err(Failure::job(format!("{failed} of {all} codes were not read as sent; the first: {first}")))
}

#[cfg(test)]
mod tests {
    use closecode::CloseCode;

    use super::{trial::Reading, *};

    #[test]
    fn a_wrong_code_and_a_missing_one_show_in_the_table_and_fail_the_run() {
        let gated = Code::Close(CloseCode::GATED);
        let read = |code: CloseCode| {
            Ok(Reading { code: Code::Close(code), raw: Some(code.value().into()) })
        };
        let outcomes = [read(CloseCode::GATED), read(CloseCode::NONE), Err("timed out".to_owned())];
        let trials: Vec<_> = [Transport::Quic, Transport::Yamux, Transport::Srt]
            .into_iter()
            .zip(outcomes)
            .map(|(transport, outcome)| Trial { sent: gated, transport, outcome })
            .collect();

        let table = table::render(&trials, Default::default());
        let row = table.lines().find(|line| line.starts_with("GATED")).unwrap();
        let cells: Vec<_> = row.split("  ").map(str::trim).filter(|c| !c.is_empty()).collect();
        assert_eq!(cells, ["GATED", "same / NONE / nothing", "0x1007", "FAILED", "FAILED"]);
        assert!(table.contains("close code GATED over srt: timed out"), "{table}");
        assert_eq!(
            outcome(&trials).unwrap_err().to_string(),
            "2 of 3 codes were not read as sent; the first: close code GATED over yamux: read as NONE"
        );
        assert!(outcome(&trials[..1]).is_ok());
    }
}
