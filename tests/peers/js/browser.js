// The page's side of the WebTransport tests, which call these functions through DevTools.

/** @type {WebTransport} */
let session;
/** @type {WebTransportBidirectionalStream} */
let stream;

/** @param {unknown} error */
function describe(error) {
  if (!(error instanceof WebTransportError)) return String(error);
  return { source: error.source, code: error.streamErrorCode };
}

/** @param {number} streamErrorCode */
function reasonFor(streamErrorCode) {
  // @ts-expect-error The standard puts a message before the options, and Chromium does not.
  return new WebTransportError({ streamErrorCode });
}

Object.assign(globalThis, {
  /** @param {string} url @param {number[]} hash */
  connect(url, hash) {
    const serverCertificateHashes = [{ algorithm: "sha-256", value: new Uint8Array(hash) }];
    session = new WebTransport(url, { serverCertificateHashes });
    session.closed.catch(() => {});
    return session.ready.then(() => "ready", describe);
  },

  sessionClosed: () => session.closed.catch(describe),

  /** @param {number} closeCode @param {string} reason */
  closeSession: (closeCode, reason) => session.close({ closeCode, reason }),

  async openStream() {
    stream = await session.createBidirectionalStream();
    const writer = stream.writable.getWriter();
    await writer.write(new Uint8Array(1));
    writer.releaseLock();
  },

  async acceptStream() {
    const incoming = session.incomingBidirectionalStreams.getReader();
    stream = (await incoming.read()).value;
    incoming.releaseLock();
  },

  /** How reading and writing fail. */
  streamErrors: () =>
    Promise.all([
      stream.readable.pipeTo(new WritableStream()).catch(describe),
      stream.writable.getWriter().closed.catch(describe),
    ]),

  /** @param {number} code */
  resetStream: (code) =>
    Promise.all([stream.writable.abort(reasonFor(code)), stream.readable.cancel(reasonFor(code))]),

  /** Finishes the stream, and returns all that the server sends. */
  async finishAndRead() {
    await stream.writable.close();
    return new Response(stream.readable).text();
  },
});
