package main

import (
	"context"

	"github.com/libp2p/go-libp2p/core/control"
	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/sec"
	basichost "github.com/libp2p/go-libp2p/p2p/host/basic"
	"github.com/libp2p/go-libp2p/p2p/host/eventbus"
	"github.com/libp2p/go-libp2p/p2p/host/peerstore/pstoremem"
	"github.com/libp2p/go-libp2p/p2p/muxer/yamux"
	"github.com/libp2p/go-libp2p/p2p/net/connmgr"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	"github.com/libp2p/go-libp2p/p2p/net/upgrader"
	"github.com/libp2p/go-libp2p/p2p/security/noise"
	libp2pquic "github.com/libp2p/go-libp2p/p2p/transport/quic"
	"github.com/libp2p/go-libp2p/p2p/transport/quicreuse"
	"github.com/libp2p/go-libp2p/p2p/transport/tcp"
	"github.com/multiformats/go-multiaddr"
	"github.com/quic-go/quic-go"
)

// newNode assembles a host from its parts, since libp2p.New would compile every other transport in.
// Nothing here discovers peers or maps ports.
func newNode(gated bool) host.Host {
	key, public, err := crypto.GenerateEd25519Key(nil)
	check(err)
	id := must(peer.IDFromPublicKey(public))
	peers := must(pstoremem.NewPeerstore())
	check(peers.AddPrivKey(id, key))
	check(peers.AddPubKey(id, public))

	bus := eventbus.NewBus()
	gate := gater{open: !gated}
	net := must(swarm.NewSwarm(id, peers, bus, swarm.WithConnectionGater(gate)))

	muxers := []upgrader.StreamMuxer{{ID: yamux.ID, Muxer: yamux.DefaultTransport}}
	security := []sec.SecureTransport{must(noise.New(noise.ID, key, muxers))}
	upgrade := must(upgrader.New(security, muxers, nil, nil, gate))
	check(net.AddTransport(must(tcp.NewTCPTransport(upgrade, nil, nil, tcp.DisableReuseport()))))
	sockets := must(quicreuse.NewConnManager([32]byte{}, [32]byte{}))
	check(net.AddTransport(must(libp2pquic.NewTransport(key, sockets, nil, gate, nil))))

	// A trim leaves one connection, and happens only when ordered.
	manager := must(connmgr.NewConnManager(1, 1000, connmgr.WithGracePeriod(0)))
	node := must(basichost.NewHost(net, &basichost.HostOpts{EventBus: bus, ConnManager: manager}))
	node.Start()
	return node
}

// gater decides at the last stage, the only one at which every transport can send a code.
type gater struct{ open bool }

func (gater) InterceptPeerDial(peer.ID) bool                      { return true }
func (gater) InterceptAddrDial(peer.ID, multiaddr.Multiaddr) bool { return true }
func (gater) InterceptAccept(network.ConnMultiaddrs) bool         { return true }

func (gater) InterceptSecured(network.Direction, peer.ID, network.ConnMultiaddrs) bool {
	return true
}

func (g gater) InterceptUpgraded(conn network.Conn) (bool, control.DisconnectReason) {
	// A QUIC dial returns before its last handshake packet has left, and a close that gets ahead of
	// that packet cannot carry a code. The listener's first stream shows that the packet arrived.
	var dialed *quic.Conn
	if !g.open && conn.Stat().Direction == network.DirOutbound && conn.As(&dialed) {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		must(dialed.AcceptStream(ctx))
	}
	return g.open, 0
}
