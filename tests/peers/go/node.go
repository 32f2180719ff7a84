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
	rcmgr "github.com/libp2p/go-libp2p/p2p/host/resource-manager"
	"github.com/libp2p/go-libp2p/p2p/muxer/yamux"
	"github.com/libp2p/go-libp2p/p2p/net/connmgr"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	"github.com/libp2p/go-libp2p/p2p/net/upgrader"
	"github.com/libp2p/go-libp2p/p2p/security/noise"
	libp2pquic "github.com/libp2p/go-libp2p/p2p/transport/quic"
	"github.com/libp2p/go-libp2p/p2p/transport/quicreuse"
	"github.com/libp2p/go-libp2p/p2p/transport/tcp"
	libp2pwebtransport "github.com/libp2p/go-libp2p/p2p/transport/webtransport"
	"github.com/multiformats/go-multiaddr"
	"github.com/quic-go/quic-go"
)

// The stages at which a node can turn its peers down.
const (
	// The gater's: before the security handshake, after it, and once there is a muxer.
	accept   = "accept"
	secured  = "secured"
	upgraded = "upgraded"
	// The resource manager's: at QUIC's first packet, as libp2p.New arranges unless it is given
	// libp2p.QUICReuse, and otherwise at WebTransport's request.
	initial = "initial"
	request = "request"
)

// newNode assembles a host from its parts, since libp2p.New would compile every other transport in.
// Nothing here discovers peers or maps ports.
func newNode(refuse string) host.Host {
	key, public, err := crypto.GenerateEd25519Key(nil)
	check(err)
	id := must(peer.IDFromPublicKey(public))
	peers := must(pstoremem.NewPeerstore())
	check(peers.AddPrivKey(id, key))
	check(peers.AddPubKey(id, public))

	bus := eventbus.NewBus()
	gate := gater{refuse}
	net := must(swarm.NewSwarm(id, peers, bus, swarm.WithConnectionGater(gate)))

	muxers := []upgrader.StreamMuxer{{ID: yamux.ID, Muxer: yamux.DefaultTransport}}
	security := []sec.SecureTransport{must(noise.New(noise.ID, key, muxers))}
	upgrade := must(upgrader.New(security, muxers, nil, nil, gate))
	check(net.AddTransport(must(tcp.NewTCPTransport(upgrade, nil, nil, tcp.DisableReuseport()))))
	resources, options := limits(refuse)
	sockets := must(quicreuse.NewConnManager([32]byte{}, [32]byte{}, options...))
	check(net.AddTransport(must(libp2pquic.NewTransport(key, sockets, nil, gate, nil))))
	check(net.AddTransport(must(libp2pwebtransport.New(key, nil, sockets, gate, resources))))

	// A trim leaves one connection, and happens only when ordered.
	manager := must(connmgr.NewConnManager(1, 1000, connmgr.WithGracePeriod(0)))
	node := must(basichost.NewHost(net, &basichost.HostOpts{
		EventBus: bus, ConnManager: manager, EnablePing: true, UserAgent: "go-peer",
	}))
	node.Start()
	return node
}

// limits leaves no room for an inbound connection, if refuse is a stage of the resource manager's.
func limits(refuse string) (network.ResourceManager, []quicreuse.Option) {
	if refuse != initial && refuse != request {
		return nil, nil
	}
	full := rcmgr.PartialLimitConfig{System: rcmgr.ResourceLimits{ConnsInbound: rcmgr.BlockAllLimit}}
	resources := must(rcmgr.NewResourceManager(rcmgr.NewFixedLimiter(full.Build(rcmgr.InfiniteLimits))))
	if refuse == request {
		return resources, nil
	}
	admit := func(ctx context.Context, client *quic.ClientInfo) (context.Context, error) {
		remote := must(quicreuse.ToQuicMultiaddr(client.RemoteAddr, quic.Version1))
		_, err := resources.OpenConnection(network.DirInbound, false, remote)
		return ctx, err
	}
	return resources, []quicreuse.Option{quicreuse.ConnContext(admit)}
}

type gater struct{ refuse string }

func (gater) InterceptPeerDial(peer.ID) bool                      { return true }
func (gater) InterceptAddrDial(peer.ID, multiaddr.Multiaddr) bool { return true }
func (g gater) InterceptAccept(network.ConnMultiaddrs) bool       { return g.refuse != accept }

func (g gater) InterceptSecured(network.Direction, peer.ID, network.ConnMultiaddrs) bool {
	return g.refuse != secured
}

func (g gater) InterceptUpgraded(conn network.Conn) (bool, control.DisconnectReason) {
	// A QUIC dial returns before its last handshake packet has left, and a close that gets ahead of
	// that packet cannot carry a code. The listener's first stream shows that the packet arrived.
	var dialed *quic.Conn
	isQUIC := conn.ConnState().Transport == "quic-v1"
	if g.refuse == upgraded && isQUIC && conn.Stat().Direction == network.DirOutbound && conn.As(&dialed) {
		ctx, cancel := context.WithTimeout(context.Background(), timeLimit)
		defer cancel()
		must(dialed.AcceptStream(ctx))
	}
	return g.refuse != upgraded, 0
}
