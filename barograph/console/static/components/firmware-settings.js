// Asks for the kind of station and the address at which it reaches the server, and shows the settings for it.

import { choice, choose } from "../store/state.js";
import { selectMenu } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { copyableCommand } from "./copy.js";
import { isDirect, isLoopback, serveCommand } from "./serve-command.js";
import { fieldRow, labelledField, textField, warning } from "./setup-fields.js";
import { PROTOCOLS } from "./station-protocols.js";

// The address goes into configuration files, so it may not have their quotes, commas or comment signs.
const ADDRESS = /^https?:\/\/[\p{L}\d[][\p{L}\d[\].:/_~%-]*$/iu;
const MAX_PORT = 65_535;

export function firmwareSettings(code, key) {
  const chosen = choice("station protocol", "ecowitt");
  const address = choice("server address", new URL(".", location.href).href.slice(0, -1));
  const server = parseAddress(address);
  const grpcPort = chosen === "grpc" ? choice("grpc port", location.port === "4001" ? "4002" : "4001") : null;
  const portProblem = grpcPort !== null && grpcPortProblem(grpcPort);
  const menu = selectMenu({
    id: "station-protocol",
    options: Object.entries(PROTOCOLS).map(([name, { label }]) => [name, label]),
    selected: chosen,
    onChange: (name) => choose("station protocol", name),
  });
  return [
    fieldRow(
      labelledField("Kind of station", menu),
      textField({
        id: "server-address",
        label: "Server’s address",
        hint: "The address at which the station reaches this server.",
        problem: !server && "Enter an address such as 192.168.1.20 or https://weather.example.org.",
        inputmode: "url",
        value: address,
        onInput: (text) => choose("server address", text),
      }),
      grpcPort !== null &&
        textField({
          id: "grpc-port",
          label: "gRPC port",
          problem: portProblem,
          inputmode: "numeric",
          value: grpcPort,
          onInput: (text) => choose("grpc port", text.trim()),
        }),
    ),
    server &&
      !portProblem && [
        isLoopback(server) && loopbackWarning(server),
        server.protocol === "https:" && PROTOCOLS[chosen].isFirmware && httpsWarning(server),
        restartWarning(server, grpcPort),
        h("div", { key: chosen, class: "help" }, PROTOCOLS[chosen].view({ server, code, key, grpcPort })),
      ],
  ];
}

/** Returns a URL that ends in a slash, or null. A bare host gets this page's scheme, port and path. */
function parseAddress(address) {
  const text = address.trim();
  const hasScheme = text.includes("://");
  const full = hasScheme ? text : `${location.protocol}//${text}`;
  if (!ADDRESS.test(full) || !URL.canParse(full)) return null;
  const url = new URL(full.replace(/\/*$/, "/"));
  if (!hasScheme && !/:\d+(\/|$)/.test(text)) url.port = location.port;
  if (!hasScheme && !text.includes("/")) url.pathname = new URL(".", location.href).pathname;
  return url;
}

function grpcPortProblem(port) {
  if (!/^[1-9]\d*$/.test(port) || port > MAX_PORT) return `A port is a number from 1 to ${MAX_PORT}.`;
  return port === location.port && "HTTP already uses this port.";
}

function loopbackWarning({ hostname }) {
  return warning(
    `Another device cannot reach ${hostname}.`,
    "Unless the readings come from the server’s own computer, enter that computer’s address on your " +
      "network above, such as 192.168.1.20. Its network settings show it.",
  );
}

function httpsWarning({ hostname }) {
  return warning(
    "This address uses HTTPS, and many stations speak only HTTP.",
    `For those, enter http://${hostname} above, and let your proxy pass the path below to Barograph ` +
      "without a redirect to HTTPS. The key then travels unencrypted.",
  );
}

/** By default, the server accepts neither gRPC nor other devices. */
function restartWarning(server, grpcPort) {
  // A page that came over the network shows that the server accepts other devices already.
  const acceptsOtherDevices = isLoopback(location) && !isLoopback(server) && isDirect(server);
  const needs = [acceptsOtherDevices && "other devices", grpcPort && "gRPC"].filter(Boolean);
  return (
    needs.length > 0 &&
    warning(
      `The server must accept ${needs.join(" and ")}.`,
      "If it does not yet, stop it with Ctrl-C, and start it like this, with any other flags that you use. " +
        "This page keeps the key meanwhile.",
      copyableCommand("the restart command", ...serveCommand({ acceptsOtherDevices, grpcPort })),
    )
  );
}
