// Toasts: short notices in a corner of the page. components/toasts.js renders them.

import { SECOND } from "../ui/time.js";
import { me, onUpdate, state, update } from "./state.js";

const SECONDS_SHOWN = 12;
const MAX_SHOWN = 3;
const MAX_WAITING = 50;

let ownerId = me()?.id;

/**
 * Shows a toast, in place of any with the same `key`. `tone` is a CSS class that colours it. If `content` is a
 * function, it is called for each render.
 */
export function toast(content, { key = Math.random(), tone = "" } = {}) {
  const others = state.toasts.filter((other) => other.key !== key).slice(-MAX_WAITING);
  const added = { content, key, tone };
  update({ toasts: [...others, added] });
  let secondsLeft = SECONDS_SHOWN;
  // Only the time in which the user can see a toast counts, so that none is missed in a hidden tab.
  const timer = setInterval(() => {
    const isInUse = document.querySelector("#toasts :hover, #toasts :focus");
    if (!document.hidden && !isInUse && shownToasts().includes(added)) secondsLeft--;
    if (secondsLeft === 0 && state.toasts.includes(added)) dismissToast(key);
    if (!state.toasts.includes(added)) clearInterval(timer);
  }, SECOND);
}

export function toastError(error) {
  toast(error.message, { key: error.message, tone: "severe" });
}

export function dismissToast(key) {
  update({ toasts: state.toasts.filter((other) => other.key !== key) });
}

/** Returns the newest toasts. The others wait until there is room. */
export function shownToasts() {
  return state.toasts.slice(-MAX_SHOWN);
}

// A toast may show an alert of the user who has just signed out.
onUpdate(() => {
  if (state.session.hasEnded) return;
  if (ownerId && me()?.id !== ownerId) state.toasts = [];
  ownerId = me()?.id;
});
