// The commands that import a file of past readings, with the user's file and station filled in.

import { choice, choose, state } from "../store/state.js";
import { h } from "../ui/dom.js";
import { stationName } from "../ui/labels.js";
import { stationHref } from "../ui/layout.js";
import { MINUTE, SECOND } from "../ui/time.js";
import { copyableCommand } from "./copy.js";
import { EXAMPLE_STATION } from "./missing-weather.js";
import { fieldRow, textField } from "./setup-fields.js";
import { findStation, knownStations } from "./station-form.js";
import { COORDINATES_HINT, readCoordinates, stationIdProblem } from "./station-input.js";
import { issuedKey } from "./station-keys.js";

const DEBOUNCE_MS = 300;
// The page cannot know when the user has run the command that adds the station.
const POLL_EVERY = 2 * SECOND;

export function importCommands() {
  const file = choice("import file", "readings.csv");
  const code = choice("import station", obviousStation() ?? EXAMPLE_STATION);
  const problems = { file: fileProblem(file.trim()), code: stationIdProblem(code.trim()) };
  return [
    h(
      "p",
      {},
      "Barograph reads the CSV files that weather stations’ software exports. Leave the server running, and ",
      "run these commands in another terminal on its computer.",
    ),
    fieldRow(
      field("file", "File", file, "Its full path, or its name if you are in its folder.", problems.file),
      field("station", "Station’s id", code, "An existing station, or a new one.", problems.code),
    ),
    !problems.file && !problems.code && steps(file.trim(), code.trim()),
  ];
}

function field(name, label, value, hint, problem) {
  const onInput = (text) => choose(`import ${name}`, text);
  return textField({ id: `import-${name}`, label, value, hint, problem, onInput, maxlength: 1000 });
}

/** Returns the id of the station that was just added, or of the only one. Among several, the user chooses. */
function obviousStation() {
  const stations = (state.session.isOperator && knownStations().data?.stations.nodes) || [];
  return issuedKey()?.station.code ?? (stations.length === 1 ? stations[0].code : null);
}

function fileProblem(file) {
  if (!file) return "Give the file’s name, such as “readings.csv”.";
  // The shell does not expand a tilde inside quotes.
  return file.startsWith("~/") ? "Write out your home folder in place of “~”." : null;
}

function steps(file, code) {
  // A name that begins with a hyphen would be read as a flag.
  const words = ["barograph", "import", file.replace(/^-/, "./-"), "--format", "csv", "--station", code];
  return h(
    "ol",
    { class: "numbered-steps" },
    stationStep(code),
    step(
      "Check which columns, units and time zone are found. This stores nothing. If the file is ambiguous, " +
        "the error names the flag to add.",
      copyableCommand("the command that checks the file", ...words, "--dry-run"),
    ),
    step(
      "Import the file, with any flags that you added. Importing it twice is harmless.",
      copyableCommand("the import command", ...words),
    ),
  );
}

function stationStep(code) {
  const refreshMs = ({ station }) => (station ? MINUTE : POLL_EVERY);
  const station = findStation(code, { delayMs: DEBOUNCE_MS, refreshMs }).data?.station;
  if (station)
    return step([
      "The readings will belong to ",
      h("a", { href: stationHref(station) }, stationName(station)),
      ".",
    ]);
  // The command has no example coordinates, because a station cannot be moved once it is added.
  const text = choice("import coordinates", "");
  const { latitude, longitude, problem } = readCoordinates(text);
  const words = ["barograph", "station", "add", code, "--name", code];
  return step(
    "Every reading belongs to a station. If yours is new, enter its coordinates to get the command that " +
      "adds it.",
    fieldRow(field("coordinates", "Coordinates", text, COORDINATES_HINT, text && problem)),
    !problem &&
      copyableCommand(
        "the command that adds the station",
        ...words,
        "--lat",
        String(latitude),
        "--lon",
        String(longitude),
      ),
  );
}

function step(text, ...content) {
  return h("li", {}, h("div", { class: "help" }, h("p", {}, text), content));
}
