// A go-libp2p node for the interop tests. It prints one event a line, name first, and does what the
// other end orders on a stream; see orders.go.
//
// It starts with "ready ADDRESS", dials once for each line on standard input, and exits when that
// ends. It talks only to the addresses it is given.
package main

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/peerstore"
	"github.com/multiformats/go-multiaddr"
)

const timeLimit = 30 * time.Second

func main() {
	listen := flag.String("listen", "", "the multiaddr to listen on")
	dial := flag.String("dial", "", "one peer's multiaddrs, each with its /p2p/ID, and commas between")
	refuse := flag.String("refuse", "", "turn every peer down at this stage; see node.go")
	flag.Parse()

	node := newNode(*refuse)
	node.SetStreamHandler(ordersProtocol, func(stream network.Stream) { obey(node, stream) })
	check(node.Network().Listen(must(multiaddr.NewMultiaddr(*listen))))
	fmt.Printf("ready %s/p2p/%s\n", node.Network().ListenAddresses()[0], node.ID())

	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		var target *peer.AddrInfo
		for address := range strings.SplitSeq(*dial, ",") {
			target = must(peer.AddrInfoFromString(address))
			node.Peerstore().AddAddrs(target.ID, target.Addrs, peerstore.PermanentAddrTTL)
		}
		// The last connection may still be on its way out, and must not stand in for the new one.
		_ = node.Network().ClosePeer(target.ID)
		ctx, cancel := context.WithTimeout(context.Background(), timeLimit)
		if _, err := node.Network().DialPeer(ctx, target.ID); err != nil {
			fmt.Printf("undialed %q\n", err)
		}
		cancel()
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
