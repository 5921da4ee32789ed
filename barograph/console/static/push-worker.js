// The service worker for Web Push. It shows a notification for each pushed alert event, and opens the page of
// the alert's location or watched area when the notification is clicked.

// UNKNOWN ranks as SEVERE, as on the console's pages.
const RANKS = { MINOR: 0, MODERATE: 1, SEVERE: 2, UNKNOWN: 2, EXTREME: 3 };

self.addEventListener("install", () => self.skipWaiting());

self.addEventListener("push", (event) => {
  const { change, alert } = event.data.json().data;
  event.waitUntil(showNotification(change, alert));
});

self.addEventListener("notificationclick", (event) => {
  event.notification.close();
  event.waitUntil(self.clients.openWindow(event.notification.data.url));
});

async function showNotification(change, { id, location, origin, severity, headline }) {
  const [shown] = await self.registration.getNotifications({ tag: id });
  const { title, endedTitle, path } = subjectOf(location, origin);
  await self.registration.showNotification(change === "ENDED" ? endedTitle : title, {
    body: headline,
    icon: "icon.svg",
    // Later events of the same alert replace its notification, and make a sound only if it is now worse.
    tag: id,
    renotify: change !== "ENDED" && RANKS[severity] > RANKS[shown?.data.severity],
    data: { severity, url: `../#/${path}` },
  });
}

/** `origin` is the rule or area of a private alert. An area's alert has no `location`. */
function subjectOf(location, origin) {
  const [, type, key] = origin?.id.match(/^(\w+):(.*)$/) ?? [];
  const name = origin?.name ?? location.name ?? location.id;
  const path =
    type === "area" ? `area/${encodeURIComponent(key)}` : `place/${encodeURIComponent(location.id)}`;
  if (type === "rule") return { title: `Alert: ${name}`, endedTitle: `Ended: ${name}`, path };
  return { title: `Alert for ${name}`, endedTitle: `Ended in ${name}`, path };
}
