// The service worker for Web Push. It shows a notification for each pushed alert event, and opens the page of
// the alert's location when the notification is clicked.

self.addEventListener("install", () => self.skipWaiting());

self.addEventListener("push", (event) => {
  const { change, alert } = event.data.json().data;
  const locationName = alert.location.name ?? alert.location.id;
  event.waitUntil(
    self.registration.showNotification(
      change === "ENDED" ? `Ended in ${locationName}` : `Alert for ${locationName}`,
      {
        body: alert.headline,
        icon: "icon.svg",
        // Later events of the same alert replace its notification, so only the first one makes a sound.
        tag: alert.id,
        data: `../#/place/${encodeURIComponent(alert.location.id)}`,
      },
    ),
  );
});

self.addEventListener("notificationclick", (event) => {
  event.notification.close();
  event.waitUntil(self.clients.openWindow(event.notification.data));
});
