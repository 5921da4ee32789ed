// Checks the id and the coordinates of a new station, for the form and for the command that add one.

import { parseCoordinates, rangeProblem } from "../api/points.js";

const MAX_ID = 64;

export const COORDINATES_HINT = "Latitude and longitude, such as 51.48, −0.29 or 51.48 N 0.29 W.";

/** Says what is wrong with a station's id, or returns null. */
export function stationIdProblem(id) {
  if (!id) return "Give the station an id, such as “garden”.";
  if (!/^[a-z\d][\w.-]*$/i.test(id) || id.length > MAX_ID)
    return (
      `An id has up to ${MAX_ID} letters from A to Z, digits, dots, hyphens and underscores, ` +
      "and begins with a letter or a digit."
    );
  return /^\d+$/.test(id) ? `An id cannot be only digits. Try “station-${id}”.` : null;
}

/** Returns `{ latitude, longitude }`, or `{ problem }`. */
export function readCoordinates(text) {
  // "51,48" is more likely a latitude with a decimal comma than a position in whole degrees.
  const coordinates = !/^[-−+]?\d+,\d+$/.test(text.trim()) && parseCoordinates(text.trim());
  if (!coordinates) return { problem: "Give two numbers with decimal points, such as 51.48, −0.29." };
  const problem = rangeProblem(coordinates);
  return problem ? { problem } : coordinates;
}
