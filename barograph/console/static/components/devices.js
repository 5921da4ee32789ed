// Lists the devices (browsers and phones) that receive the user's alerts by Web Push, and offers to add this
// browser.

import { canPush, disablePush, enablePush, fetchDevices, removeDevice } from "../api/push.js";
import { asyncButton } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { badge, stack } from "../ui/layout.js";
import { asyncView, emptyMessage } from "../ui/states.js";

export function deviceList({ signal }) {
  function deviceRow(device) {
    const name = device.isThisBrowser
      ? "This browser"
      : `Another device, via ${new URL(device.endpoint).hostname}`;
    const remove = () => (device.isThisBrowser ? disablePush() : removeDevice(device)).then(list.reload);
    // `failing` means that the last push to the device failed. "severe" is the badge's colour.
    const label = h("span", {}, name, " ", device.failing && badge("Failing", "severe"));
    return h("li", {}, label, asyncButton("Turn off", remove));
  }

  function enablePrompt() {
    if (!canPush)
      return emptyMessage(
        "Push is not available in this browser. It needs HTTPS and, on iOS, this site on the Home Screen.",
      );
    const enableButton = asyncButton("Notify this browser", () => enablePush().then(list.reload), {
      class: "primary",
    });
    return [
      h("p", { class: "muted" }, "Get your subscriptions’ alerts while this page is closed."),
      h("p", {}, enableButton),
    ];
  }

  const list = asyncView({
    signal,
    load: () => fetchDevices(signal),
    render: (devices) =>
      stack(
        devices.length > 0 && h("ul", { class: "rows" }, devices.map(deviceRow)),
        !devices.some(({ isThisBrowser }) => isThisBrowser) && enablePrompt(),
      ),
  });
  return list;
}
