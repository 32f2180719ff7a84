//! The HTTP/3 settings by which each draft of WebTransport is offered.

use web_transport_proto::{Setting, Settings, VarInt};

use crate::upgrade_token::UpgradeToken;

/// Drafts 13 and 14, and Safari. More than 1 would declare flow control for the session.
const WT_MAX_SESSIONS: Setting = Setting(VarInt::from_u32(0x14e9_cd29));
/// Drafts 15 and 16.
const WT_ENABLED: Setting = Setting(VarInt::from_u32(0x2c7c_f000));

/// One session in every draft, with no flow control but QUIC's.
pub(crate) fn ours() -> Settings {
    let mut settings = Settings::default();
    // Drafts 02 and 07, extended CONNECT and datagrams.
    settings.enable_webtransport(1);
    settings.extend([WT_MAX_SESSIONS, WT_ENABLED].map(|id| (id, VarInt::from_u32(1))));
    settings
}

/// What a peer's settings say of WebTransport.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Offer {
    /// With the token of the newest draft that both ends speak.
    WebTransport(UpgradeToken),
    Nothing,
    /// SETTINGS_WT_ENABLED is over 1, which a client must not accept.
    Invalid,
}

impl Offer {
    pub(crate) fn of(settings: &Settings) -> Self {
        let value = |id| settings.get(&id).map_or(0, |value| value.into_inner());
        let has_datagrams = value(Setting::ENABLE_DATAGRAM) == 1;
        match value(WT_ENABLED) {
            2.. => Self::Invalid,
            1 if has_datagrams => Self::WebTransport(UpgradeToken::H3),
            _ if (has_datagrams && value(WT_MAX_SESSIONS) > 0)
                || settings.supports_webtransport() > 0 =>
            {
                Self::WebTransport(UpgradeToken::Legacy)
            }
            _ => Self::Nothing,
        }
    }
}
