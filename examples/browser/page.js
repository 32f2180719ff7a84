// Asks the server for an ending, and explains the code that comes back.

/** @typedef {"close" | "reset"} Kind */
/** @typedef {{code: number, name: string, meaning: string, advice: string}} Row */
/** @typedef {{url: string, hash: number[]} & Record<Kind, Row[]>} Setup */

const MAX_SHOWN = 20;

/** @type {Setup} */
let setup;
/** @type {WebTransport | undefined} */
let current;

const byId = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * The only way by which text enters the page, so a peer's message is never markup.
 * @param {string} tag
 * @param {string} [textContent]
 */
const element = (tag, textContent = "") => Object.assign(document.createElement(tag), { textContent });

/** @param {string} what @param {string} name @param {Record<string, string | undefined>} facts */
function show(what, name, facts) {
  const list = element("dl");
  for (const [label, text] of Object.entries(facts)) {
    if (text) list.append(element("dt", label), element("dd", text));
  }
  const item = element("li", `${what} `);
  item.append(Object.assign(element("span", name), { className: "name" }), list);
  byId("endings").prepend(item);
  byId("endings").children[MAX_SHOWN]?.remove();
}

/** @param {Kind} kind @param {number} code @param {string} [message] */
function explain(kind, code, message) {
  const row = setup[kind].find((row) => row.code === code);
  show(kind === "close" ? "Session closed with" : "Stream reset with", row?.name ?? String(code), {
    Meaning: row?.meaning ?? "A code that this page has no entry for.",
    Advice: row?.advice,
    Message: message,
  });
}

function connect() {
  const serverCertificateHashes = [{ algorithm: "sha-256", value: new Uint8Array(setup.hash) }];
  const session = new WebTransport(setup.url, { serverCertificateHashes });
  byId("status").textContent = "connecting";
  // A failure shows in `closed` too.
  session.ready.then(() => (byId("status").textContent = "open"), () => {});
  session.closed
    .then(
      ({ closeCode = 0, reason }) => explain("close", closeCode, reason),
      (error) => show("Session lost,", "no code", { Error: error.message, Advice: "check that the server runs" }),
    )
    .finally(() => {
      current = undefined;
      byId("status").textContent = "closed; the next click opens another";
    });
  return session;
}

/** @param {Kind} kind @param {number} code */
async function order(kind, code) {
  const message = /** @type {HTMLInputElement} */ (byId("message")).value.slice(0, 256);
  const session = (current ??= connect());
  try {
    await session.ready;
    const { readable, writable } = await session.createBidirectionalStream();
    const text = kind === "close" ? `close ${code} ${message}` : `reset ${code}`;
    // The reading half is the one to watch: Chromium often fails a writer without the code.
    new Blob([text]).stream().pipeTo(writable).catch(() => {});
    await readable.pipeTo(new WritableStream());
  } catch (error) {
    // Any other error is the session's end, which `closed` explains.
    if (error instanceof WebTransportError && error.streamErrorCode !== null) {
      explain("reset", error.streamErrorCode);
    }
  }
}

async function start() {
  setup = await (await fetch("setup.json")).json();
  for (const kind of /** @type {Kind[]} */ (["close", "reset"])) {
    for (const { code, name, meaning } of setup[kind]) {
      const onclick = () => order(kind, code);
      byId(kind).append(Object.assign(element("button", name), { title: meaning, onclick }));
    }
  }
  current = connect();
}

start().catch((error) => (byId("status").textContent = `cannot start: ${error.message}`));
