// The page's libp2p node.

import { ping } from "@libp2p/ping";
import { webTransport } from "@libp2p/webtransport";
import { createLibp2p } from "libp2p";

export const createNode = () =>
  createLibp2p({
    transports: [webTransport()],
    services: { ping: ping() },
    // In a browser, the default refuses private addresses.
    connectionGater: { denyDialMultiaddr: () => false },
    // Its pings would compete with the page's, and rust-libp2p answers one stream of pings at a time.
    connectionMonitor: { enabled: false },
  });
