"""Browser tests of live alerts and Web Push in the console."""

import re

from playwright.sync_api import expect

from core.weather.alerts import Alert, AlertChange, AlertEvent, AlertKind, Severity
from tests.console.browser_session import MUNICH
from tests.workers.deliveries.browser import AUTH, P256DH
from workers.deliveries.messages import event_body

# A real subscription needs the browser vendor's push service, which tests cannot reach.
MOCK_PUSH_SERVICE = """(subscription) => {
  let current = null;
  const mock = { ...subscription, toJSON: () => subscription, unsubscribe: async () => (current = null) };
  PushManager.prototype.getSubscription = async () => current;
  PushManager.prototype.subscribe = async (options) => {
    window.subscribedWith = options.applicationServerKey;
    return (current = mock);
  };
}"""
LIST_NOTIFICATIONS = """async () => {
  const registration = await navigator.serviceWorker.getRegistration("console/");
  return (await registration.getNotifications()).map(({ title, body, data }) => [title, body, data]);
}"""


def test_the_demos_storm_raises_an_alert_that_arrives_while_the_page_is_open(demo):
    # The demo's scheduled storms reach Munich last, so an alert there can only come from the click below.
    demo.open(f"place/{MUNICH}")
    demo.wait_until_loaded()
    expect(demo.card("Alerts")).not_to_be_visible()
    demo.button("Send a storm").click()

    expect(demo.toasts()).to_contain_text("Pressure drop in Munich")
    expect(demo.card("Alerts")).to_contain_text(re.compile(r"Pressure fell \d\.\d hPa"))
    demo.open()
    expect(demo.card("Storm watch")).to_contain_text(re.compile("The storm has reached .*Pressure drop"))
    tile = demo.card("Simulated stations").get_by_role("link", name="Munich")
    expect(tile).to_contain_text(re.compile("Pressure drop|High wind"))


def test_an_alert_raised_while_the_connection_is_down_arrives_once_it_is_back(plain):
    key, sockets, is_down = plain.server.add_site("reef"), [], False

    def relay(socket):
        if is_down:
            socket.close()
        else:
            sockets.append((socket, socket.connect_to_server()))

    plain.page.route_web_socket("**/graphql", relay)
    token = plain.sign_in_by_token("skipper")
    page = plain.open("place/reef")
    plain.button("Get alerts").click()
    expect(plain.button("Get alerts")).to_have_attribute("aria-pressed", "true")
    plain.open("alerts")
    expect(plain.card("In force")).to_contain_text("All is calm")

    is_down = True
    for end in sockets[-1]:
        end.close()
    expect(page.get_by_text("Live updates are interrupted")).to_be_visible()
    plain.post("/v1/telemetry", key, {"windSpeed": 41})
    while not plain.graphql(token, '{ location(id: "reef") { alerts { id } } }')["location"]["alerts"]:
        page.wait_for_timeout(50)
    expect(plain.card("In force")).to_contain_text("All is calm")

    is_down = False
    # Only an alert event shows a toast, so this proves that the event was replayed from the cursor.
    expect(plain.toasts()).to_contain_text("High wind in reef")
    expect(plain.card("In force").get_by_role("article")).to_have_count(1)
    expect(page.get_by_text("Live updates are interrupted")).not_to_be_visible()


def test_a_browser_subscribes_to_push_shows_a_notification_and_is_unregistered_on_sign_out(plain):
    url, devices = plain.server.url, "{ pushPublicKey me { devices { endpoint } } }"
    plain.context.grant_permissions(["notifications"])
    token, page = plain.sign_in_by_token("pushed"), plain.page
    page.evaluate(MOCK_PUSH_SERVICE, {"endpoint": f"{url}/push", "keys": {"p256dh": P256DH, "auth": AUTH}})
    devtools, workers = plain.context.new_cdp_session(page), []
    devtools.on(
        "ServiceWorker.workerRegistrationUpdated", lambda event: workers.extend(event["registrations"])
    )
    devtools.send("ServiceWorker.enable")
    displayed = []
    devtools.on("BackgroundService.backgroundServiceEventReceived", displayed.append)
    devtools.send("BackgroundService.setRecording", {"service": "notifications", "shouldRecord": True})
    devtools.send("BackgroundService.startObserving", {"service": "notifications"})

    plain.open("alerts")
    plain.button("Notify this browser").click()
    expect(plain.card("Push notifications")).to_contain_text("This browser")
    assert plain.graphql(token, devices) == {
        "pushPublicKey": page.evaluate("subscribedWith"),
        "me": {"devices": [{"endpoint": f"{url}/push"}]},
    }

    alert = Alert("1", "1", "reef", AlertKind.HIGH_WIND, Severity.SEVERE, "A gale.", "reef", 0, 0)
    body = event_body(AlertEvent(1, AlertChange.RAISED, alert, 0), "Reef").decode()
    message = {"origin": url, "registrationId": workers[-1]["registrationId"], "data": body}
    devtools.send("ServiceWorker.deliverPushMessage", message)
    # Chromium can lose a notification if the list is read while the notification is still being shown.
    while not displayed:
        page.wait_for_timeout(50)
    assert page.evaluate(LIST_NOTIFICATIONS) == [["Alert for Reef", "A gale.", "../#/place/reef"]]

    plain.open("account")
    plain.button("Sign out").click()
    expect(page.get_by_label("Access token")).to_be_visible()
    assert plain.graphql(token, devices)["me"]["devices"] == []
