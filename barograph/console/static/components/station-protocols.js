// What to enter into a station's firmware or software, for each protocol that the server accepts.
//
// Each protocol's `view` takes the station's `code` and `key`, and `server`: the URL, ending in a slash, at
// which the station reaches Barograph. gRPC also takes `grpcPort`. `isFirmware` marks the protocols whose
// devices may not support HTTPS.

import { h } from "../ui/dom.js";
import { copyable, copyableCommand } from "./copy.js";

const WUNDERGROUND_PATH = "weatherstation/updateweatherstation.php";
const EXAMPLE_READING = '{"temperature": 4.2, "humidity": 81, "pressure": 1003.4, "windSpeed": 7.1}';

export const PROTOCOLS = {
  ecowitt: { label: "Ecowitt", view: ecowitt, isFirmware: true },
  ambient: { label: "Ambient Weather", view: ambient, isFirmware: true },
  wunderground: { label: "Weather Underground protocol", view: wunderground, isFirmware: true },
  weewx: { label: "WeeWX", view: weewx },
  json: { label: "Self-built, with JSON", view: json },
  grpc: { label: "Self-built, with gRPC", view: grpc },
};

function ecowitt({ server, key }) {
  return customServer(
    "In the WS View Plus app or on the gateway’s own web page, open Weather Services. In the Ecowitt app, " +
      "open Others and then DIY Upload Servers. Enable “Customized”, enter these values, and save.",
    "Ecowitt",
    new URL(`v1/ecowitt/${key}`, server),
  );
}

function ambient({ server, key }) {
  return customServer(
    "In the awnet app, open your device’s settings. Enable “Customized”, enter these values, and save. " +
      "Some firmware sends malformed requests in this protocol, so if nothing arrives, choose the Weather " +
      "Underground protocol here and in the app.",
    "Ambient Weather",
    // The firmware appends its fields directly to the path.
    new URL(`v1/ecowitt/${key}?`, server),
  );
}

function wunderground({ server, code, key }) {
  return customServer(
    "This suits any station that can upload to a custom server in Weather Underground’s format. Some call " +
      "the key a password, and some have no field for the path.",
    "Wunderground",
    new URL(`${WUNDERGROUND_PATH}?`, server),
    [
      ["Station ID", code],
      ["Station Key", key],
    ],
  );
}

/** The fields have the names and the order that they have in Ecowitt's and Ambient Weather's apps. */
function customServer(instructions, protocol, url, credentials = []) {
  return [
    h("p", {}, instructions),
    settingList([
      ["Protocol Type Same As", protocol],
      ["Server IP / Hostname", url.hostname],
      ["Path", url.href.slice(url.origin.length)],
      ...credentials,
      ["Port", url.port || (url.protocol === "https:" ? "443" : "80")],
      ["Upload Interval", "60"],
    ]),
    h(
      "small",
      {},
      "The interval is in seconds. If the app already shows a “/” before the path, leave out the ",
      "path’s first one.",
    ),
  ];
}

function weewx({ server, code, key }) {
  const section = [
    "    [[Wunderground]]",
    "        enable = true",
    `        station = ${code}`,
    `        password = ${key}`,
    `        server_url = ${server}${WUNDERGROUND_PATH}`,
    "        rapidfire = false",
  ];
  return [
    h(
      "p",
      {},
      "In weewx.conf, put this in place of the ",
      h("code", {}, "[[Wunderground]]"),
      " section under ",
      h("code", {}, "[StdRESTful]"),
      ", and restart WeeWX. It then sends each archive record here, and none to Weather Underground.",
    ),
    copyable("the WeeWX section", section.join("\n"), "pre"),
  ];
}

function json({ server, key }) {
  const url = `${server}v1/telemetry`;
  const authorization = `Authorization: Bearer ${key}`;
  return [
    h("p", {}, "Send each reading as JSON in a POST request. The units are °C, %, hPa and m/s."),
    settingList([
      ["URL", url],
      ["Header", authorization],
    ]),
    h("p", {}, "This command sends one. Its values are stored like any others, so put in real ones:"),
    copyableCommand("the curl command", "curl", url, "-H", authorization, "--json", EXAMPLE_READING),
  ];
}

function grpc({ server, key, grpcPort }) {
  return [
    h(
      "p",
      {},
      "Generate a client from ",
      h("code", {}, "schema/telemetry.proto"),
      " in Barograph’s source. Connect without TLS, and call this method:",
    ),
    settingList([
      ["Target", `${server.hostname}:${grpcPort}`],
      ["Method", "/barograph.v1.Telemetry/Send"],
      ["Metadata", `authorization: Bearer ${key}`],
    ]),
  ];
}

function settingList(settings) {
  const row = ([name, value]) =>
    h("div", { key: name }, h("dt", {}, name), h("dd", {}, copyable(name, value)));
  return h("dl", { class: "setting-list" }, settings.map(row));
}
