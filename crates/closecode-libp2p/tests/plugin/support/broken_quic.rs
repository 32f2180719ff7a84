//! A QUIC client that sends a forbidden frame. quinn has no call for that, so its keys put it in.

use std::{any::Any, sync::Arc};

use bytes::BytesMut;
use libp2p::Multiaddr;
use quinn_proto::{
    ConnectError, ConnectionId, Side, TransportError,
    crypto::{
        ClientConfig, CryptoError, ExportKeyingMaterialError, HeaderKey, KeyPair, Keys, PacketKey,
        Session,
    },
    transport_parameters::TransportParameters,
};

use super::bare;

/// Only a server may send it (RFC 9000, section 19.20).
const HANDSHAKE_DONE: u8 = 0x1e;

/// A connection that keeps the rules until its first key update.
pub(crate) async fn connect(address: &Multiaddr) -> quinn::Connection {
    bare::quinn_with(Arc::new(Broken(bare::quic_tls())), address).await
}

struct Broken<T>(T);

impl ClientConfig for Broken<Arc<dyn ClientConfig>> {
    fn start_session(
        self: Arc<Self>,
        version: u32,
        name: &str,
        parameters: &TransportParameters,
    ) -> Result<Box<dyn Session>, ConnectError> {
        Ok(Box::new(Broken(self.0.clone().start_session(version, name, parameters)?)))
    }
}

impl Session for Broken<Box<dyn Session>> {
    fn next_1rtt_keys(&mut self) -> Option<KeyPair<Box<dyn PacketKey>>> {
        let KeyPair { local, remote } = self.0.next_1rtt_keys()?;
        Some(KeyPair { local: Box::new(Broken(local)), remote })
    }

    fn initial_keys(&self, id: &ConnectionId, side: Side) -> Keys {
        self.0.initial_keys(id, side)
    }

    fn handshake_data(&self) -> Option<Box<dyn Any>> {
        self.0.handshake_data()
    }

    fn peer_identity(&self) -> Option<Box<dyn Any>> {
        self.0.peer_identity()
    }

    fn early_crypto(&self) -> Option<(Box<dyn HeaderKey>, Box<dyn PacketKey>)> {
        self.0.early_crypto()
    }

    fn early_data_accepted(&self) -> Option<bool> {
        self.0.early_data_accepted()
    }

    fn is_handshaking(&self) -> bool {
        self.0.is_handshaking()
    }

    fn read_handshake(&mut self, bytes: &[u8]) -> Result<bool, TransportError> {
        self.0.read_handshake(bytes)
    }

    fn transport_parameters(&self) -> Result<Option<TransportParameters>, TransportError> {
        self.0.transport_parameters()
    }

    fn write_handshake(&mut self, bytes: &mut Vec<u8>) -> Option<Keys> {
        self.0.write_handshake(bytes)
    }

    fn is_valid_retry(&self, id: &ConnectionId, header: &[u8], payload: &[u8]) -> bool {
        self.0.is_valid_retry(id, header, payload)
    }

    fn export_keying_material(
        &self,
        output: &mut [u8],
        label: &[u8],
        context: &[u8],
    ) -> Result<(), ExportKeyingMaterialError> {
        self.0.export_keying_material(output, label, context)
    }
}

impl PacketKey for Broken<Box<dyn PacketKey>> {
    fn encrypt(&self, number: u64, packet: &mut [u8], header_len: usize) {
        packet[header_len..].fill(HANDSHAKE_DONE);
        self.0.encrypt(number, packet, header_len);
    }

    fn decrypt(&self, number: u64, header: &[u8], body: &mut BytesMut) -> Result<(), CryptoError> {
        self.0.decrypt(number, header, body)
    }

    fn tag_len(&self) -> usize {
        self.0.tag_len()
    }

    fn confidentiality_limit(&self) -> u64 {
        self.0.confidentiality_limit()
    }

    fn integrity_limit(&self) -> u64 {
        self.0.integrity_limit()
    }
}
