//! SRT's out-of-band user data in `listen` and `dial`.

use srt_pipe::CONFIGURATION_ERROR;
use srt_socket::{CloseNotice, Connection};

use crate::{
    address::{Address, Stack},
    event::{Event, Subject},
    failure::Failure,
    output::Output,
};

/// What to send on each SRT connection.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "SRT")]
pub(crate) struct UserData {
    /// Send this text as one packet of user data when a connection opens; may be repeated
    #[arg(long = "user-data", value_name = "TEXT")]
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    texts: Vec<String>,

    /// The application's number for what the user data is
    #[arg(long = "user-data-kind", value_name = "N", default_value_t = 0, requires = "texts")]
    kind: u32,
}

impl UserData {
    pub(crate) fn check_possible_on(&self, addresses: &[Address]) -> Result<(), Failure> {
        let is_srt =
            |address: &Address| matches!(address.stack, Stack::Srt(_) | Stack::SrtYamux(_));
        if self.texts.is_empty() || addresses.iter().any(is_srt) {
            return Ok(());
        }
        Err(Failure::usage("--user-data needs an srt:// or srt+yamux:// address"))
    }

    /// Ends a connection that cannot carry it, and tells the peer of the configuration error.
    pub(super) async fn send(&self, connection: &Connection) -> Result<(), Failure> {
        for text in &self.texts {
            let Err(error) = connection.send_user_data(self.kind, text.as_bytes()).await else {
                continue;
            };
            if connection.close_record().is_some() {
                break;
            }
            let mut problem = format!("cannot send user data: {error}");
            if connection.stats().key_length.is_some()
                && error.kind() == std::io::ErrorKind::Unsupported
            {
                problem += "; the option cleartextcontrol=1 allows it unencrypted";
            }
            connection.abort(CloseNotice::user(CONFIGURATION_ERROR).with_message(&problem));
            return Err(Failure::job(problem));
        }
        Ok(())
    }
}

/// Returns when the connection has ended and all of its user data has been printed.
pub(super) async fn print(connection: &Connection, subject: Subject, output: &Output) {
    while let Some(packet) = connection.recv_user_data().await {
        output.event(&Event::UserData(subject, &packet)).await;
    }
}
