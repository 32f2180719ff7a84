//! Reading and changing a connection's options.

use std::time::Instant;

use super::Connection;
use crate::{ConfigError, KeyLength, OptionValue, SocketOption, group::Role};

/// # Options
impl Connection {
    /// An option's value, as for [`Config::option`](crate::Config::option). Once connected, the latencies, the MSS and the key
    /// length are those that were negotiated, as in libsrt.
    pub fn option(&self, option: SocketOption) -> Option<OptionValue> {
        let stats = self.transfer.as_ref().map(|_| self.stats());
        let size = |bytes: usize| OptionValue::Int(bytes as i64);
        let negotiated = stats.and_then(|stats| match option {
            SocketOption::Latency | SocketOption::RcvLatency => {
                stats.receive_latency.map(OptionValue::Duration)
            }
            SocketOption::PeerLatency => stats.send_latency.map(OptionValue::Duration),
            SocketOption::Mss => Some(size(stats.mss)),
            SocketOption::PbKeyLen => stats.key_length.map(KeyLength::bytes).map(size),
            _ => None,
        });
        negotiated.or_else(|| self.config.option(option))
    }

    /// Changes an option that [can change once connected](SocketOption::can_change_once_connected).
    ///
    /// It takes effect at once. `snddropdelay` also holds for what is already in the send buffer, but
    /// never keeps a message with a time to live for longer. A close that has begun keeps its `linger`.
    /// A group's links follow at the next exchange, and a limit on bandwidth holds for each by itself.
    ///
    /// # Errors
    ///
    /// Of kind [`Connected`](crate::ConfigErrorKind::Connected) for any other option, and those of
    /// [`Config::set_option`](crate::Config::set_option). Nothing has changed then.
    pub fn set_option(
        &mut self,
        now: Instant,
        option: SocketOption,
        value: OptionValue,
    ) -> Result<(), ConfigError> {
        self.config.change_option(option, value)?;
        tracing::debug!(option = option.name(), value = ?self.config.option(option), "option changed");
        self.on_config_change(now);
        Ok(())
    }

    /// Ends the wait of [`Config::with_deferred_ack`](crate::Config::with_deferred_ack). Once the connection has ended, this does nothing.
    pub fn resume_acks(&mut self, now: Instant) {
        if !self.has_ended() && std::mem::take(&mut self.config.defers_acks) {
            self.on_config_change(now);
        }
    }

    fn on_config_change(&mut self, now: Instant) {
        if let Role::Aggregate(aggregate) = &mut self.role {
            aggregate.options_version += 1;
        }
        self.apply_options(now);
    }

    pub(crate) fn apply_options(&mut self, now: Instant) {
        if let Some(transfer) = &mut self.transfer {
            transfer.sender.configure(now, &self.config);
            transfer.receiver.configure(&self.config);
        }
    }
}
