// A `graphql-transport-ws` client. All subscriptions share one WebSocket, which is opened on first use.

import { onUpdate, sessionKey, state } from "../store/state.js";
import { credentialHeaders } from "./graphql.js";
import { ApiError } from "./http.js";

// The server pings every 12 seconds. A network failure may never close the socket, so a long silence is
// treated as a lost connection.
const IDLE_TIMEOUT_MS = 30_000;
const CLOSE_CODE_FORBIDDEN = 4403;

let sharedConnection = null;
// A socket keeps the identity with which it was opened, so another session needs another socket.
onUpdate(() => {
  if (sharedConnection && sharedConnection.sessionKey !== sessionKey())
    sharedConnection.disconnect("SESSION_CHANGED");
});

/**
 * Runs one subscription until `signal` aborts or the server completes it. Throws if the connection is lost or
 * the server reports an error.
 */
export async function subscribeOnce({ query, variables, signal, onOpen, onData }) {
  const connection = (sharedConnection ??= connect());
  await connection.acknowledged;
  signal.throwIfAborted();
  // The socket was closed since this function began, and would never answer.
  if (connection !== sharedConnection) throw new ApiError("The connection was lost.", "SESSION_CHANGED");
  const id = String(++connection.lastId);
  const unsubscribe = () => {
    connection.send({ type: "complete", id });
    connection.operations.get(id).resolve();
  };
  try {
    await new Promise((resolve, reject) => {
      connection.operations.set(id, { onData, resolve, reject });
      signal.addEventListener("abort", unsubscribe);
      connection.send({ type: "subscribe", id, payload: { query, variables } });
      onOpen();
    });
  } finally {
    signal.removeEventListener("abort", unsubscribe);
    connection.operations.delete(id);
  }
}

function connect() {
  const url = new URL("graphql", document.baseURI);
  url.protocol = url.protocol.replace("http", "ws");
  const socket = new WebSocket(url, "graphql-transport-ws");
  const acknowledgement = Promise.withResolvers();
  const operations = new Map();
  const connection = {
    sessionKey: sessionKey(),
    operations,
    lastId: 0,
    acknowledged: acknowledgement.promise,
    send,
    disconnect,
  };
  let idleTimer = setTimeout(disconnect, IDLE_TIMEOUT_MS);

  function send(message) {
    if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify(message));
  }

  function disconnect(code = "UNREACHABLE") {
    clearTimeout(idleTimer);
    socket.onmessage = socket.onclose = null;
    socket.close();
    sharedConnection = null;
    const error = new ApiError("The connection was lost.", code);
    for (const pending of [acknowledgement, ...operations.values()]) pending.reject(error);
  }

  function receive({ type, id, payload }) {
    const operation = operations.get(id);
    if (type === "connection_ack") acknowledgement.resolve();
    else if (type === "ping") send({ type: "pong" });
    else if (type === "complete") operation?.resolve();
    else if (type === "error") operation?.reject(ApiError.from(payload));
    else if (type === "next" && payload.data) operation?.onData(payload.data);
    else if (type === "next") operation?.reject(ApiError.from(payload.errors));
  }

  socket.onopen = () => send({ type: "connection_init", payload: credentialHeaders(state.session) });
  socket.onclose = ({ code }) =>
    disconnect(code === CLOSE_CODE_FORBIDDEN ? "UNAUTHENTICATED" : "UNREACHABLE");
  socket.onmessage = ({ data }) => {
    clearTimeout(idleTimer);
    idleTimer = setTimeout(disconnect, IDLE_TIMEOUT_MS);
    receive(JSON.parse(data));
  };
  return connection;
}
