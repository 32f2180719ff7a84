// The page's side of the js-libp2p tests, which call these functions through DevTools.

import { multiaddr } from "@multiformats/multiaddr";
import { createNode } from "../node.js";

const CHUNK = 65536;
const starting = createNode();

/** @param {Uint8Array[]} chunks */
async function sha256(chunks) {
  const bytes = await new Blob(/** @type {BlobPart[]} */ (chunks)).arrayBuffer();
  return [...new Uint8Array(await crypto.subtle.digest("SHA-256", bytes))];
}

Object.assign(globalThis, {
  /**
   * The page's peer id and the one that answered, or the error.
   * @param {string} address
   */
  async dial(address) {
    const node = await starting;
    // With a signal there is no timeout, so a failure is never the wait running out.
    return node.dial(multiaddr(address), { signal: new AbortController().signal }).then(
      ({ remotePeer }) => ({ local: String(node.peerId), remote: String(remotePeer) }),
      (error) => ({ error: String(error) }),
    );
  },

  ping: async (/** @type {string} */ address) => (await starting).services.ping.ping(multiaddr(address)),

  /**
   * Sends a request, which may be empty, and finishes its half only once it has the whole answer.
   * @param {string} address @param {string} protocol @param {string} request
   */
  async ask(address, protocol, request) {
    const stream = await (await starting).dialProtocol(multiaddr(address), protocol);
    if (request) stream.send(new TextEncoder().encode(request));
    let length = 0;
    for await (const chunk of stream) length += chunk.byteLength;
    await stream.close();
    return length;
  },

  /**
   * Sends random bytes while it reads, and returns the hash of each direction.
   * @param {string} address @param {string} protocol @param {number} size
   */
  async exchange(address, protocol, size) {
    const stream = await (await starting).dialProtocol(multiaddr(address), protocol);
    const sent = Array.from({ length: size / CHUNK }, () => crypto.getRandomValues(new Uint8Array(CHUNK)));
    /** @type {Uint8Array[]} */
    const received = [];
    const read = async () => {
      for await (const chunk of stream) received.push(chunk.subarray());
    };
    const write = async () => {
      for (const chunk of sent) if (!stream.send(chunk)) await stream.onDrain();
      await stream.close();
    };
    await Promise.all([read(), write()]);
    return { sent: await sha256(sent), received: await sha256(received) };
  },
});
