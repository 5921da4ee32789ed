// Times as a place's own clocks show them. A time is milliseconds since 1970, or the API's text.

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

export const CLOCK = { hour: "numeric", minute: "2-digit" };
export const DAY_AND_CLOCK = { weekday: "short", ...CLOCK };
export const DATE = { day: "numeric", month: "short", year: "numeric" };

export function formatTime(time, zone, style) {
  return new Date(time).toLocaleString(undefined, { ...style, timeZone: zone });
}

/** How far the zone's clocks are ahead of UTC at that time. */
export function zoneOffset(time, zone) {
  const written = new Date(time).toLocaleString("en", { timeZone: zone, timeZoneName: "longOffset" });
  const [, sign, hours = 0, minutes = 0] = written.match(/GMT(?:([+−-])(\d+):(\d+))?/);
  return (sign === "+" ? 1 : -1) * (hours * HOUR + minutes * MINUTE);
}

/** As the API's `Date`: YYYY-MM-DD. */
export function localDate(time, zone) {
  return new Date(time + zoneOffset(time, zone)).toISOString().slice(0, 10);
}

/** As the variables `from` and `to`. They end on a whole `step`, so that everyone shares a cached answer. */
export function lastSpan(length, step = HOUR, end = Date.now()) {
  const to = Math.ceil(end / step) * step;
  return { from: new Date(to - length - step).toISOString(), to: new Date(to).toISOString() };
}

export function ago(time) {
  const age = Date.now() - new Date(time);
  const [unit, length] =
    Object.entries({ day: DAY, hour: HOUR, minute: MINUTE }).find(([, ms]) => age >= ms) ?? [];
  return unit ? new Intl.RelativeTimeFormat("en").format(-Math.floor(age / length), unit) : "just now";
}

/** Calls `tick` now, and again at each interval until `signal` aborts. */
export function every(ms, signal, tick) {
  if (signal.aborted) return;
  const timer = setInterval(tick, ms);
  signal.addEventListener("abort", () => clearInterval(timer));
  tick();
}
