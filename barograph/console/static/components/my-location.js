// The "Use my location" button. It asks the browser for the position only when it is pressed, and opens the
// page of the nearest point.

import { pointAt } from "../api/points.js";
import { asyncButton } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { locationHref } from "../ui/layout.js";
import { MINUTE, SECOND } from "../ui/time.js";

const LABEL = "Use my location";
const OPTIONS = { timeout: 15 * SECOND, maximumAge: 5 * MINUTE };
const INSECURE = "Browsers share your location only with sites on HTTPS or localhost.";
const UNAVAILABLE = "Your device could not work out where it is.";
// The keys are the codes of `GeolocationPositionError`.
const PROBLEMS = {
  1: "This site is not allowed to see your location. You can allow it in the browser’s site settings.",
  2: UNAVAILABLE,
  3: "Finding your location took too long.",
};

export function myLocationButton({ isCompact = false } = {}) {
  const label = h("span", { class: isCompact && "visually-hidden" }, LABEL);
  const attributes = isCompact ? { class: "plain", title: LABEL } : {};
  return asyncButton([icon("locate"), label], openMyLocation, attributes);
}

async function openMyLocation() {
  const startingPage = location.hash;
  const { coords } = await currentPosition();
  // The user may have opened another page while the browser was busy.
  if (location.hash === startingPage) location.hash = locationHref(pointAt(coords));
}

function currentPosition() {
  return new Promise((resolve, reject) => {
    const fail = (problem) => reject(new Error(`${problem} Search for a town or type coordinates instead.`));
    if (!isSecureContext) fail(INSECURE);
    else if (!navigator.geolocation) fail(UNAVAILABLE);
    else navigator.geolocation.getCurrentPosition(resolve, ({ code }) => fail(PROBLEMS[code]), OPTIONS);
  });
}
