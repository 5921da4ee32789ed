// Lists the devices (browsers and phones) that receive the user's alerts by Web Push, and offers to add this
// browser.

import { canPush, disablePush, enablePush, fetchDevices, removeDevice } from "../api/push.js";
import { load, reportChange } from "../store/resources.js";
import { me } from "../store/state.js";
import { asyncButton } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { badge, stack } from "../ui/layout.js";
import { emptyMessage, whenLoaded } from "../ui/states.js";

const reloadDevices = () => reportChange("endpoints");

export function deviceList() {
  return whenLoaded(load(`devices of ${me().id}`, fetchDevices, { topic: "endpoints" }), (devices) =>
    stack(
      devices.length > 0 && h("ul", { class: "rows" }, devices.map(deviceRow)),
      !devices.some(({ isThisBrowser }) => isThisBrowser) && enablePrompt(),
    ),
  );
}

function deviceRow(device) {
  const name = device.isThisBrowser
    ? "This browser"
    : `Another device, via ${new URL(device.endpoint).hostname}`;
  const remove = () => (device.isThisBrowser ? disablePush() : removeDevice(device)).then(reloadDevices);
  // `failing` means that the last push to the device failed. "severe" is the badge's colour.
  const label = h("span", {}, name, " ", device.failing && badge("Failing", "severe"));
  return h("li", { key: device.id }, label, asyncButton("Turn off", remove));
}

function enablePrompt() {
  if (!canPush)
    return emptyMessage(
      "Push is not available in this browser. It needs HTTPS and, on iOS, this site on the Home Screen.",
    );
  const enableButton = asyncButton("Notify this browser", () => enablePush().then(reloadDevices), {
    class: "primary",
  });
  return [h("p", { class: "muted" }, "Get your alerts while this page is closed."), h("p", {}, enableButton)];
}
