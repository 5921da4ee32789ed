"""Browser tests of live alerts and Web Push in the console."""

import json
import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from playwright.sync_api import expect

from core.weather.alerts import NO_LOCATION, Alert, AlertChange, AlertEvent, AlertKind, Owner, Severity
from tests.console.browser_session import MUNICH, unique
from tests.workers.deliveries.browser import AUTH, P256DH
from workers.deliveries.messages import event_body

# A real subscription needs the browser vendor's push service, which tests cannot reach.
MOCK_PUSH_SERVICE = """
  const subscription = %s;
  const unsubscribe = async () => delete localStorage.pushKey;
  const mock = { ...subscription, toJSON: () => subscription, unsubscribe };
  PushManager.prototype.getSubscription = async () => (localStorage.pushKey ? mock : null);
  PushManager.prototype.subscribe = async ({ applicationServerKey }) => {
    localStorage.pushKey = applicationServerKey;
    return mock;
  };
"""
LIST_NOTIFICATIONS = """async () => {
  const registration = await navigator.serviceWorker.getRegistration("console/");
  const shown = await registration.getNotifications();
  return shown.map(({ title, body, data, renotify }) => ({ text: [title, body, data.url], renotify }));
}"""
REPLACE_TOKEN = """([from, to]) => {
  localStorage["barograph.session"] = localStorage["barograph.session"].replace(from, to);
}"""
# The refusals are timed inside the page, so that a busy machine cannot change their order.
REFUSE_SUBSCRIPTIONS = """() => {
  window.textsAtRefusals = [];
  const payload = [{ message: "Down.", extensions: { code: "SUBGRAPH_UNAVAILABLE" } }];
  const send = WebSocket.prototype.send;
  WebSocket.prototype.send = function (text) {
    const { type, id, payload: sent } = JSON.parse(text);
    if (type !== "subscribe") return send.call(this, text);
    setTimeout(() => {
      if (sent.variables.ids) textsAtRefusals.push(document.querySelector("main").textContent);
      this.onmessage({ data: JSON.stringify({ type: "error", id, payload }) });
    }, 50);
  };
}"""
SUBSCRIBE = "mutation ($id: ID!) { subscribeToAlerts(locationId: $id) { id } }"
REYKJAVIK = "3413829"
CAP_WARNING = """<alert xmlns="urn:oasis:names:tc:emergency:cap:1.2">
  <identifier>flood</identifier><sender>example.org</sender><sent>{start}</sent>
  <status>Actual</status><msgType>Alert</msgType><scope>Public</scope>
  <info>
    <category>Met</category><event>Flood Warning</event><urgency>Expected</urgency>
    <severity>Severe</severity><certainty>Likely</certainty><onset>{start}</onset><expires>{end}</expires>
    <headline>Rivers are rising.</headline>
    <area><areaDesc>The capital</areaDesc><circle>64.14,-21.9 10</circle></area>
  </info>
</alert>"""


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
    plain.toggle_on("Get alerts")
    plain.open("alerts")
    expect(plain.card("In force")).to_contain_text("All is calm")

    is_down = True
    for end in sockets[-1]:
        end.close()
    expect(page.get_by_text("Live updates are interrupted")).to_be_visible()
    plain.post("/v1/telemetry", key, {"windSpeed": 41})
    while not plain.graphql(token, '{ location(id: "reef") { alerts { id } } }')["location"]["alerts"]:
        page.wait_for_timeout(50)
    expect(plain.card("In force")).to_contain_text(
        re.compile(r"Not live.*a warning may be in force\.[^.]*\.$")
    )

    is_down = False
    # Only an alert event shows a toast, so this proves that the event was replayed from the cursor.
    expect(plain.toasts()).to_contain_text("High wind in reef")
    expect(plain.card("In force").get_by_role("article")).to_have_count(1)
    expect(page.get_by_text("Live updates are interrupted")).not_to_be_visible()

    # The connection returns, but the server refuses each subscription. A retry must not look like a recovery.
    page.evaluate(REFUSE_SUBSCRIPTIONS)
    for end in sockets[-1]:
        end.close()
    assert "a warning may be in force" in page.wait_for_function("() => textsAtRefusals[1]").json_value()
    expect(page.get_by_role("banner")).to_contain_text("Your alerts cannot be checked")


def test_a_subscriber_is_told_once_when_a_storm_becomes_severe_enough(site):
    (place, key), (other_place, other_key), start = site.add_site(), site.add_site(), datetime.now(UTC)
    page = site.open(f"place/{place}")
    site.sign_in_at_provider(unique("ann"))
    site.toggle_on("Get alerts")
    site.graphql(None, SUBSCRIBE, id=other_place)
    site.open("alerts")
    with page.expect_response(lambda response: "ChangeSubscription" in (response.request.post_data or "")):
        page.get_by_label(f"Least severity for {place}").select_option("SEVERE")
    expect(site.card("In force")).to_contain_text("All is calm")

    def report(key, minutes_ago, pressure):
        time = (start - timedelta(minutes=minutes_ago)).isoformat()
        site.post("/v1/telemetry", key, {"time": time, "pressure": pressure})

    # The other place's notice comes after the events before it, so it shows that those caused none.
    notices, alerts = site.toasts().locator(".toast"), site.card("In force").get_by_role("article")
    for minutes_ago, pressure in ((60, 1010), (40, 1008), (30, 1006)):
        report(key, minutes_ago, pressure)
    expect(alerts).to_contain_text(f"Pressure drop in {place} Moderate")
    for minutes_ago, pressure in ((60, 1010), (40, 1008), (30, 1006)):
        report(other_key, minutes_ago, pressure)
    expect(notices).to_have_text([re.compile(f"in {other_place} Moderate")])
    site.button("Dismiss").click()

    report(key, 20, 1003)
    expect(notices).to_have_text([re.compile(f"Pressure drop in {place} Severe")])
    expect(page.get_by_role("link", name="Alerts 2 in force")).to_be_visible()
    site.button("Dismiss").click()

    # An alert that eases is no news, but each worsening is, also of an alert from before the page loaded.
    page.reload()
    expect(alerts).to_have_count(2)
    report(key, 15, 1005.5)
    expect(alerts.filter(has_text=place)).to_contain_text("Moderate")
    report(other_key, 15, 1003)
    expect(notices).to_have_text([re.compile(f"in {other_place} Severe")])


def test_a_place_subscribed_to_in_another_tab_or_on_another_device_raises_its_alert_here(site):
    (place, key), (other_place, other_key) = site.add_site(), site.add_site()
    site.open("alerts")
    site.sign_in_at_provider(unique("ann"))
    expect(site.card("In force")).to_contain_text("no place to watch")

    site.new_tab(f"place/{place}").toggle_on("Get alerts")
    expect(site.card("In force")).to_contain_text("All is calm")
    site.post("/v1/telemetry", key, {"windSpeed": 41})
    expect(site.card("In force")).to_contain_text(f"High wind in {place}")

    site.graphql(None, SUBSCRIBE, id=other_place)
    site.post("/v1/telemetry", other_key, {"windSpeed": 41})
    expect(site.card("In force")).to_contain_text(f"High wind in {other_place}")
    expect(site.card("Subscriptions")).to_contain_text(other_place)


def test_a_warning_that_lasts_a_week_shows_its_dates_and_its_place(plain, tmp_path):
    start = datetime.now(ZoneInfo("Atlantic/Reykjavik")).replace(microsecond=0)
    end, file = start + timedelta(days=7, hours=1), tmp_path / "warning.xml"
    file.write_text(CAP_WARNING.format(start=start.isoformat(), end=end.isoformat()))
    plain.open(f"place/{REYKJAVIK}")
    plain.server.run("import", file, "--format", "cap")
    times = (
        rf"{time:%a},? {time.day} {time:%b}t?, 0?{time.hour}:{time:%M} (GMT|UTC)" for time in (start, end)
    )
    expect(plain.card("Alerts")).to_contain_text(
        re.compile("Flood Warning in Reykjavík.*From {} until {}".format(*times))
    )


def test_push_notifications_sound_for_each_worsening_and_end_when_their_user_leaves(plain):
    url, devices = plain.server.url, "{ pushPublicKey me { devices { endpoint } } }"
    plain.expected_errors = ["401"]
    plain.context.grant_permissions(["notifications"])
    subscription = {"endpoint": f"{url}/push", "keys": {"p256dh": P256DH, "auth": AUTH}}
    plain.context.add_init_script(MOCK_PUSH_SERVICE % json.dumps(subscription))
    token, page = plain.sign_in_by_token("pushed"), plain.page
    devtools, workers = plain.context.new_cdp_session(page), []
    devtools.on(
        "ServiceWorker.workerRegistrationUpdated", lambda event: workers.extend(event["registrations"])
    )
    devtools.send("ServiceWorker.enable")
    displayed = []
    devtools.on("BackgroundService.backgroundServiceEventReceived", displayed.append)
    devtools.send("BackgroundService.setRecording", {"service": "notifications", "shouldRecord": True})
    devtools.send("BackgroundService.startObserving", {"service": "notifications"})

    def enable_push():
        plain.open("alerts")
        plain.button("Notify this browser").click()
        expect(plain.card("Push notifications")).to_contain_text("This browser")

    def show(change, alert):
        body = event_body(AlertEvent(1, change, alert, 0), "Reef").decode()
        message = {"origin": url, "registrationId": workers[-1]["registrationId"], "data": body}
        displayed.clear()
        devtools.send("ServiceWorker.deliverPushMessage", message)
        # Chromium can lose a notification if the list is read while the notification is still being shown.
        while not displayed:
            page.wait_for_timeout(50)
        [notification] = page.evaluate(LIST_NOTIFICATIONS)
        return notification

    def push(change, severity):
        notification = show(
            change, Alert("1", "1", "reef", AlertKind.HIGH_WIND, severity, "A gale.", "reef", 0, 0)
        )
        assert notification.pop("text") == ["Alert for Reef", "A gale.", "../#/place/reef"]
        return notification["renotify"]

    enable_push()
    assert plain.graphql(token, devices) == {
        "pushPublicKey": page.evaluate("localStorage.pushKey"),
        "me": {"devices": [{"endpoint": f"{url}/push"}]},
    }
    push(AlertChange.RAISED, Severity.MODERATE)
    assert [push(AlertChange.UPDATED, Severity.SEVERE) for _ in range(2)] == [True, False]
    for location, kind, origin_id, expected in (
        (NO_LOCATION, AlertKind.OFFICIAL, "area:a1", ["Alert for Bay", "A gale.", "../#/area/a1"]),
        ("reef", AlertKind.RULE, "rule:r1", ["Alert: Bay", "A gale.", "../#/place/reef"]),
    ):
        owner = Owner("pushed", origin_id, "Bay")
        alert = Alert("1", "1", location, kind, Severity.SEVERE, "A gale.", "reef", 0, 0, owner=owner)
        assert show(AlertChange.RAISED, alert)["text"] == expected

    plain.open("account")
    plain.button("Sign out").click()
    expect(page.get_by_label("Access token")).to_be_visible()
    assert plain.graphql(token, devices)["me"]["devices"] == []

    # A user whose token has expired still gets notifications, but only until someone else signs in.
    plain.sign_in_by_token("pushed", token)
    enable_push()
    expired = plain.token_for("user:pushed", seconds=-1)
    page.evaluate(REPLACE_TOKEN, [token, expired])
    page.reload()
    expect(page.get_by_text("Your session has ended")).to_be_visible()
    assert page.evaluate("'pushKey' in localStorage")
    plain.sign_in_by_token("next")
    page.wait_for_function("() => !('pushKey' in localStorage)")
