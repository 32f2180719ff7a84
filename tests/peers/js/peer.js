// A stock js-libp2p node for the interop tests. It prints one event a line, name first.
//
//   node peer.js [ADDRESS]
//
// It starts with "ready ADDRESS", dials ADDRESS once for each line on standard input, and exits when
// that ends. It talks only to the address it is given.

import './polyfill.js'

import { createHash } from 'node:crypto'
import { once } from 'node:events'
import { createInterface } from 'node:readline'

import { noise } from '@libp2p/noise'
import { tcp } from '@libp2p/tcp'
import { yamux } from '@libp2p/yamux'
import { multiaddr } from '@multiformats/multiaddr'
import { createLibp2p } from 'libp2p'

/** @import { Connection, Stream, StreamCloseEvent } from '@libp2p/interface' */

/**
 * Reads nothing until the connection has closed, which is when unread data is most easily lost.
 * Then prints "received SHA256 HOW", where HOW is "cleanly" or the first error.
 *
 * @param {Stream} stream
 * @param {Connection} connection
 */
async function readLate (stream, connection) {
  const closed = once(connection, 'close')
  stream.send(Uint8Array.of(0))
  const [event] = /** @type {StreamCloseEvent[]} */ (await closed)

  const hash = createHash('sha256')
  let error = event.error
  try {
    for await (const chunk of stream) hash.update(chunk.subarray())
  } catch (failure) {
    error ??= /** @type {Error} */ (failure)
  }
  console.log('received', hash.digest('hex'), error?.message ?? 'cleanly')
}

/**
 * Sends back what it gets, and closes the connection once the other end has finished the stream.
 *
 * js-libp2p destroys its socket without lingering, so any frame that then arrives makes the kernel
 * discard what is still unsent. A round trip first shows that the echo has left.
 *
 * @param {Stream} stream
 * @param {Connection} connection
 */
async function echoAndLeave (stream, connection) {
  for await (const chunk of stream) {
    if (!stream.send(chunk)) await stream.onDrain()
  }
  await stream.close()
  for await (const _ of await connection.newStream('/ipfs/id/1.0.0')) continue
  await connection.close()
}

const node = await createLibp2p({
  addresses: { listen: ['/ip4/127.0.0.1/tcp/0'] },
  transports: [tcp()],
  connectionEncrypters: [noise()],
  streamMuxers: [yamux()],
  // The tests connect faster than the default allows one host to.
  connectionManager: { inboundConnectionThreshold: 100 },
  connectionMonitor: { enabled: false }
})
await node.handle('/closecode/read-late/1', readLate)
await node.handle('/closecode/echo-and-leave/1', echoAndLeave)
console.log('ready', node.getMultiaddrs()[0].toString())

for await (const _ of createInterface({ input: process.stdin })) {
  await node.dial(multiaddr(process.argv[2]), { force: true })
}
await node.stop()
