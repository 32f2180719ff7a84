package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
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
func obey(node host.Host, stream network.Stream) {
	input := bufio.NewReader(stream)
	var verb string
	var number uint32
	must(fmt.Sscan(must(input.ReadString('\n')), &verb, &number))
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()

	remote := stream.Conn().RemotePeer()
	switch verb {
	case "close":
		check(stream.Conn().CloseWithError(network.ConnErrorCode(number)))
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
	default:
		log.Fatalf("unknown order %q", verb)
	}
}

// describe says how a stream ended, as far as go-libp2p's public errors tell.
func describe(err error) string {
	var closed *network.ConnError
	var reset *network.StreamError
	switch {
	case err == nil:
		return "eof"
	case errors.As(err, &closed) && closed.Remote:
		return fmt.Sprint("close ", uint32(closed.ErrorCode))
	case errors.As(err, &reset) && reset.Remote:
		return fmt.Sprint("reset ", uint32(reset.ErrorCode))
	default:
		return fmt.Sprintf("error %q", err)
	}
}
