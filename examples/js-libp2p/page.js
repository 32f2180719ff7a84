// Pings the Rust node, gets itself blocked, and shows the reason that the node gives.

import { sessions } from "./sessions.js";

import { multiaddr } from "@multiformats/multiaddr";
import { createNode } from "./node.js";

/** @typedef {{code: number, name: string, meaning: string, advice: string}} Row */
/** @typedef {{address: string, forbidden: string, codes: Row[]}} Setup */

const PINGS = 3;
const MAX_SHOWN = 30;

const byId = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));
const button = /** @type {HTMLButtonElement} */ (byId("dial"));

/**
 * Text enters the page only as `textContent`, so a peer's message is never markup.
 * @param {string} tag
 * @param {string} [textContent]
 * @param {string} [className]
 */
const element = (tag, textContent = "", className = "") =>
  Object.assign(document.createElement(tag), { textContent, className });

/** @param {HTMLElement} item */
function log(item) {
  byId("log").append(item);
  if (byId("log").children.length > MAX_SHOWN) byId("log").firstChild?.remove();
}

const say = (/** @type {string} */ text) => log(element("li", text));

/** @param {Row[]} codes @param {WebTransportCloseInfo} close */
function explain(codes, { closeCode, reason }) {
  const row = codes.find(({ code }) => code === closeCode);
  const facts = element("dl");
  for (const [label, text] of Object.entries({ Message: reason, Meaning: row?.meaning, Advice: row?.advice })) {
    if (text) facts.append(element("dt", label), element("dd", text));
  }
  const item = element("li", "Closed with ", "close");
  item.append(element("strong", row?.name ?? String(closeCode)), facts);
  log(item);
}

/** @param {Awaited<ReturnType<typeof createNode>>} node @param {Setup} setup */
async function visit(node, setup) {
  const address = multiaddr(setup.address);
  /** @type {Promise<WebTransportCloseInfo | void> | undefined} */
  let closed;
  const ended = new AbortController();
  const { signal } = ended;
  sessions.onopen = (session) => {
    closed = session.closed.catch((error) => say(`No code arrived: ${error.message}`)).finally(() => ended.abort());
  };

  let failure;
  try {
    say("Dialing");
    const connection = await node.dial(address, { signal });
    for (let count = 0; count < PINGS; count++) {
      say(`Ping answered in ${await node.services.ping.ping(address, { signal })} ms`);
    }
    say(`Opening ${setup.forbidden}, for which the node blocks a peer`);
    await connection.newStream(setup.forbidden, { signal });
  } catch (error) {
    failure = error;
  }

  // If the node gave a reason, js-libp2p's error adds nothing to it.
  const close = await closed;
  if (close?.closeCode) explain(setup.codes, close);
  else say(`js-libp2p says: ${failure ?? "closed"}`);
  // js-libp2p still lists a connection that the peer has closed, and would use it for the next dial.
  for (const connection of node.getConnections()) connection.abort(new Error("closed by the peer"));
}

async function start() {
  /** @type {Setup} */
  const setup = await (await fetch("setup.json")).json();
  const node = await createNode();
  byId("address").textContent = setup.address;
  byId("peer").textContent = node.peerId.toString();
  button.onclick = async () => {
    button.disabled = true;
    await visit(node, setup);
    button.disabled = false;
  };
  await visit(node, setup);
  button.disabled = false;
}

start().catch((error) => say(`Cannot start: ${error}`));
