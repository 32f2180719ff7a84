//! What the driver keeps for one link of a group.

use std::{fmt, io, net::SocketAddr, pin::Pin, sync::Arc};

use super::Group;
use crate::{
    multiplexer::{Handle, Multiplexer},
    socket::Socket,
};

#[derive(Debug)]
pub(super) struct Member {
    /// Absent for a link that was accepted, or will not be dialed again.
    pub(super) dialer: Option<Dialer>,
    /// Its latest connection.
    pub(super) link: Option<Link>,
}

pub(crate) type Locating = Pin<Box<dyn Future<Output = io::Result<Target>> + Send>>;

/// How a caller's link is dialed.
pub(crate) enum Dialer {
    Fixed(Target),
    /// This resolves and binds, before each dial.
    Locate(Box<dyn FnMut() -> Locating + Send>),
}

impl fmt::Debug for Dialer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed(target) => target.fmt(f),
            Self::Locate(_) => f.write_str("Locate"),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Target {
    /// Keeps the port bound between the link's connections.
    pub(crate) port: Arc<Handle>,
    pub(crate) remote: SocketAddr,
}

/// A link's socket, and the port that drives it.
#[derive(Debug)]
pub(super) struct Link {
    pub(super) port: Arc<Multiplexer>,
    pub(super) socket: Arc<Socket>,
}

impl Link {
    /// Has the port wake the group's task whenever the link has handled a datagram or a timeout.
    pub(super) fn new(port: &Arc<Multiplexer>, socket: Arc<Socket>, group: &Arc<Group>) -> Self {
        let mut state = socket.lock();
        state.group_task = Some(group.task.clone());
        state.owner = Some(Arc::<Group>::downgrade(group));
        drop(state);
        Self { port: port.clone(), socket }
    }
}
