//! What the behaviours that wrap another one, in their field `inner`, have in common.

/// Makes the wrapper dereference to its behaviour, and show it in `Debug`.
macro_rules! deref_to_inner {
    ($wrapper:ident) => {
        impl<B> std::ops::Deref for $wrapper<B> {
            type Target = B;

            fn deref(&self) -> &B {
                &self.inner
            }
        }

        impl<B> std::ops::DerefMut for $wrapper<B> {
            fn deref_mut(&mut self) -> &mut B {
                &mut self.inner
            }
        }

        impl<B: std::fmt::Debug> std::fmt::Debug for $wrapper<B> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_tuple(stringify!($wrapper)).field(&self.inner).finish()
            }
        }
    };
}

/// The items of `NetworkBehaviour` that no wrapper changes.
macro_rules! forward_to_inner {
    () => {
        type ConnectionHandler = B::ConnectionHandler;
        type ToSwarm = B::ToSwarm;

        fn on_connection_handler_event(
            &mut self,
            peer: libp2p_identity::PeerId,
            id: libp2p_swarm::ConnectionId,
            event: libp2p_swarm::THandlerOutEvent<Self>,
        ) {
            self.inner.on_connection_handler_event(peer, id, event);
        }
    };
}

pub(crate) use {deref_to_inner, forward_to_inner};
