// js-libp2p drops the code and message of a close, so this hands the page each session that it opens.
// Import it before @libp2p/webtransport, which takes the class as it loads.

export const sessions = { onopen: (/** @type {WebTransport} */ _session) => {} };

globalThis.WebTransport &&= class extends WebTransport {
  /** @param {string | URL} url @param {WebTransportOptions} [options] */
  constructor(url, options) {
    super(url, options);
    sessions.onopen(this);
  }
};
