// The command that restarts the server, with the flags that the page can infer from its own address.

import { state } from "../store/state.js";

const DEFAULT_PORT = "4000";
// These names and addresses mean "this computer" to whichever device uses them.
const LOOPBACK = /^((.+\.)?localhost\.?|127(\.\d+){3}|0\.0\.0\.0|\[::1?\])$/;

export function isLoopback({ hostname }) {
  return LOOPBACK.test(hostname);
}

/** Returns whether a URL looks like the server's own port. HTTPS, port 80 or a path suggests a proxy. */
export function isDirect({ protocol, port, pathname }) {
  return protocol === "http:" && port !== "" && pathname === "/";
}

/** Returns the command's words. The server keeps its address, so that this page reconnects to it. */
export function serveCommand({ isLive = state.setup.isLive, acceptsOtherDevices = false, grpcPort } = {}) {
  const flags = [
    isLive && "--live",
    (acceptsOtherDevices || (isDirect(location) && !isLoopback(location))) && ["--host", "0.0.0.0"],
    isDirect(location) && location.port !== DEFAULT_PORT && ["--port", location.port],
    grpcPort && ["--grpc-port", grpcPort],
  ];
  return ["barograph", "serve", ...flags.filter(Boolean).flat()];
}
