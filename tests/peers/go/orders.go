package main

import (
	"bufio"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	basichost "github.com/libp2p/go-libp2p/p2p/host/basic"
	"github.com/libp2p/go-libp2p/p2p/protocol/ping"
	"github.com/quic-go/webtransport-go"
)

const ordersProtocol = "/closecode/test/1"

// obey reads one line, "VERB NUMBER", and acts on it:
//
//	close N    close the connection with code N
//	reset N    reset this stream with code N
//	watch 0    answer with one byte, read to the end, and print "ended HOW"
//	trim 0     have the connection manager trim, with this stream's peer worth least
//	propose 0  open a stream for a protocol that nobody has, and print "proposed"
//	notify 0   send a request that wants no response, and close its stream
//	ping 0     ping, and print "pinged ERROR"
//	identify 0 print "identified VERSION ADDRESSES", from the peer's identify message
//	echo 0     send back all that follows, and print "echoed SHA256"
//	session 0  answer with one byte, and print "session HOW" when the WebTransport session ends
func obey(node host.Host, stream network.Stream) {
	input := bufio.NewReader(stream)
	var verb string
	var number uint32
	must(fmt.Sscan(must(input.ReadString('\n')), &verb, &number))
	ctx, cancel := context.WithTimeout(context.Background(), timeLimit)
	defer cancel()

	remote := stream.Conn().RemotePeer()
	switch verb {
	case "close":
		// On WebTransport this fails if the capsule misses its 10 ms, and closes all the same.
		_ = stream.Conn().CloseWithError(network.ConnErrorCode(number))
	case "reset":
		check(stream.ResetWithError(network.StreamErrorCode(number)))
	case "watch":
		must(stream.Write([]byte{0}))
		_, err := io.Copy(io.Discard, input)
		fmt.Println("ended", describe(err))
		_ = stream.Close()
	case "trim":
		node.ConnManager().TagPeer(remote, "unwanted", -100)
		node.ConnManager().TrimOpenConns(ctx)
	case "propose":
		_, err := node.NewStream(ctx, remote, "/closecode/unknown/1")
		fmt.Printf("proposed %q\n", err)
	case "notify":
		notice := must(node.NewStream(ctx, remote, "/closecode/notice/1"))
		must(notice.Write([]byte("notice")))
		check(notice.Close())
	case "ping":
		fmt.Println("pinged", (<-ping.Ping(ctx, node, remote)).Error)
	case "identify":
		<-node.(*basichost.BasicHost).IDService().IdentifyWait(stream.Conn())
		version := must(node.Peerstore().Get(remote, "ProtocolVersion"))
		fmt.Println("identified", version, node.Peerstore().Addrs(remote))
	case "echo":
		hash := sha256.New()
		must(io.Copy(io.MultiWriter(hash, stream), input))
		check(stream.Close())
		fmt.Printf("echoed %x\n", hash.Sum(nil))
	case "session":
		var session *webtransport.Session
		if !stream.Conn().As(&session) {
			log.Fatal("the connection is not WebTransport")
		}
		must(stream.Write([]byte{0}))
		// libp2p opens no unidirectional streams, so this returns only at the end.
		_, err := session.AcceptUniStream(ctx)
		fmt.Println("session", describe(err))
	default:
		log.Fatalf("unknown order %q", verb)
	}
}

// describe says how a stream ended, as far as the public errors of go-libp2p and webtransport-go tell.
func describe(err error) string {
	var closed *network.ConnError
	var reset *network.StreamError
	var sessionClosed *webtransport.SessionError
	var sessionReset *webtransport.StreamError
	switch {
	case err == nil:
		return "eof"
	case errors.As(err, &closed) && closed.Remote:
		return fmt.Sprint("close ", uint32(closed.ErrorCode))
	case errors.As(err, &sessionClosed) && sessionClosed.Remote:
		return fmt.Sprintf("webtransport %d %q", sessionClosed.ErrorCode, sessionClosed.Message)
	case errors.As(err, &reset) && errors.As(err, &sessionReset) && reset.Remote:
		return fmt.Sprintf("reset %d, webtransport %d", reset.ErrorCode, sessionReset.ErrorCode)
	case errors.As(err, &reset) && reset.Remote:
		return fmt.Sprint("reset ", uint32(reset.ErrorCode))
	default:
		return fmt.Sprintf("error %q", err)
	}
}
