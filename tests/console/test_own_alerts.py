"""Browser journeys through a user's rules, areas, channels and past alerts."""

import json
import re
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from playwright.sync_api import expect

from tests.console.accessibility import problems_of_page
from tests.console.browser_session import BrowserSession, unique

MARKUP = "<b>Orchard</b>"
RULES = "{ me { alertRules { below units stationId } } }"
AREAS = "{ me { areas { name geoJson near { latitude longitude radiusKm } zones { code } } } }"
ADD_RULE = "mutation ($input: AlertRuleInput!) { createAlertRule(input: $input) { id } }"
WARNING = """<alert xmlns="urn:oasis:names:tc:emergency:cap:1.2">
  <identifier>{id}</identifier><sender>example.org</sender><sent>{start}</sent>
  <status>Actual</status><msgType>Alert</msgType><scope>Public</scope>
  <info>
    <category>Met</category><event>{event}</event><urgency>Expected</urgency>
    <severity>Severe</severity><certainty>Likely</certainty><onset>{start}</onset><expires>{end}</expires>
    <headline>Take care.</headline><area><areaDesc>Haute-Savoie</areaDesc>{area}</area>
  </info>
</alert>"""
IN_ZONE = "<geocode><valueName>EMMA_ID</valueName><value>FR074</value></geocode>"
SUVA_POSITION = (178.43, -18.14)


def import_warnings(session, folder, areas_by_event):
    start = datetime.now(UTC).replace(microsecond=0)
    times = {"start": start.isoformat(), "end": (start + timedelta(hours=2)).isoformat()}
    warnings = (
        WARNING.format(id=unique("w"), event=event, area=area, **times)
        for event, area in areas_by_event.items()
    )
    file = folder / "warnings.xml"
    file.write_text(f"<feed>{''.join(warnings)}</feed>")
    session.server.run("import", file, "--format", "cap")


def test_a_frost_rule_in_fahrenheit_goes_from_a_stations_page_to_its_alert_and_into_the_past(site):
    code, key = site.add_site()
    site.post("/v1/telemetry", key, {"temperature": 5, "sensors": {"soilMoisture.2": 40}})
    page = site.open(f"station/{code}")
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("link", name="Alert me if…").click()
    expect(page.get_by_role("main")).to_contain_text("you need to sign in")
    site.sign_in_at_provider(unique("ann"))
    site.choose_units("°F, mph")

    sentence = page.locator(".rule-sentence")
    expect(page.get_by_label("Source")).to_have_value(f"station:{code}")
    page.get_by_label("Dry soil").check()
    expect(sentence).to_contain_text(re.compile(rf"soil moisture at {code} stays below 20\s?% for 1\shour"))
    page.get_by_label("Frost", exact=True).check()
    expect(sentence).to_contain_text(re.compile(rf"temperature at {code} is below 32\s°F"))
    page.get_by_label("Name", exact=True).fill(MARKUP)
    page.get_by_label("Threshold (°F)").fill("-500")
    site.button("Add the rule").click()
    expect(page.get_by_role("alert")).to_contain_text("its lowest valid value is -139 °F")
    page.get_by_label("Threshold (°F)").fill("33,5")
    site.button("Add the rule").click()

    rules, in_force = site.card("Rules"), site.card("In force")
    expect(rules).to_contain_text(f"{MARKUP} Quiet")
    expect(page.get_by_text("Your alerts are not sent anywhere.")).to_be_visible()
    site.post("/v1/telemetry", key, {"temperature": -5})
    expect(site.toasts()).to_contain_text(
        re.compile(f"{MARKUP} in {code} Moderate.*reached 23 °F, below 33.5 °F")
    )
    expect(rules).to_contain_text(f"{MARKUP} In force")
    expect(page.get_by_role("link", name="Alerts 1 in force")).to_be_visible()
    site.choose_units("°C, m/s")
    expect(in_force).to_contain_text("reached -5 °C, below 0.8 °C")

    # Saving in other units must not move the threshold by rounding it.
    page.get_by_role("link", name=f"Edit {MARKUP}").click()
    expect(page.get_by_label("Threshold (°C)")).to_have_value("0.83")
    page.get_by_label("Name", exact=True).fill("Orchard")
    site.button("Save the rule").click()
    expect(rules).to_contain_text("Orchard In force")
    [rule] = site.graphql(None, RULES)["me"]["alertRules"]
    assert (rule["below"], rule["units"], rule["stationId"]) == (33.5, "IMPERIAL", f"station:{code}")

    # A message links to one of these two pages.
    tab = site.new_tab(f"place/{code}")
    expect(tab.card("Alerts")).to_contain_text(f"Orchard in {code}")
    tab.open(f"station/{code}").get_by_text(f"Station {code} ·").wait_for()
    expect(tab.card("Alerts")).to_contain_text(f"Orchard in {code}")
    tab.open("past?kind=rule&period=week")
    expect(tab.card("Newest first").get_by_role("listitem")).to_contain_text("In force")
    tab.page.get_by_label("Kind").select_option("official")
    expect(tab.card("Newest first")).to_contain_text("No alert matches")
    tab.page.go_back()
    site.button("Delete Orchard").click()
    expect(in_force).to_contain_text("no place to watch")
    expect(tab.card("Newest first").get_by_role("listitem")).not_to_contain_text("In force")

    site.graphql(
        None, ADD_RULE, input={"name": "Secret", "stationId": code, "measurement": "temperature", "below": 0}
    )
    site.post("/v1/telemetry", key, {"temperature": -6})
    expect(site.toasts()).to_contain_text("Secret")
    tab.open("account")
    tab.button("Sign out").click()
    expect(site.card("Your own alerts")).to_be_visible()
    expect(page.locator("body")).not_to_contain_text("Secret")


def test_areas_are_drawn_by_mouse_and_keyboard_opened_from_a_file_or_picked_by_name(
    plain, axe_script, tmp_path
):
    token, page = plain.sign_in_by_token(unique("office")), plain.page
    page.on("dialog", lambda dialog: dialog.accept())
    chart, status = page.get_by_role("application"), plain.card("Where").get_by_role("status").last

    def go_to_suva(label):
        page.get_by_role("combobox", name=label).fill("Suva, Fiji")
        page.keyboard.press("Enter")

    def save(name):
        page.get_by_label("Name", exact=True).fill(name)
        plain.button("Watch this area").click()
        expect(page.get_by_role("heading", level=1)).to_have_text(name)
        return plain.graphql(token, AREAS)["me"]["areas"][-1]

    # The corners are first in an order that makes the outline cross itself. Its east side is beyond 180°.
    plain.open("area")
    with page.expect_request(lambda request: "TownsInView" in (request.post_data or "")):
        expect(chart).to_be_visible()
        page.set_viewport_size({"width": 1280, "height": 1000})
        go_to_suva("Go to a place")
    plain.button("Zoom out").click()
    plain.button("Zoom out").click()
    box = chart.bounding_box()
    for east, south in ((-60, -60), (200, -60), (-60, 60), (200, 60)):
        chart.click(position={"x": box["width"] / 2 + east, "y": box["height"] / 2 + south})
    page.get_by_label("Name", exact=True).fill("Bow tie")
    plain.button("Watch this area").click()
    expect(page.get_by_role("alert")).to_contain_text("The outline has a polygon that crosses itself")
    plain.button("Undo").click()
    expect(status).to_contain_text("3 corners.")
    page.locator(".area-handle").last.drag_to(
        chart, target_position={"x": box["width"] / 2 - 60, "y": box["height"] / 2 + 150}
    )
    expect(status).to_contain_text("3 corners.")
    [ring] = json.loads(save(MARKUP)["geoJson"])["coordinates"]
    longitudes, latitudes = zip(*ring, strict=True)
    # At this zoom level a degree of longitude is 91 pixels.
    assert (min(longitudes), max(longitudes), min(latitudes)) == pytest.approx(
        (177.77, 180.63, -19.7), abs=0.1
    )

    area_url = page.url
    expect(plain.card("In force")).to_contain_text("All is calm")
    import_warnings(plain, tmp_path, {"Cyclone": "<circle>-17.9,179.2 10</circle>", "Avalanche": IN_ZONE})
    expect(plain.toasts()).to_contain_text(f"Cyclone in {MARKUP}")
    expect(plain.card("In force").get_by_role("article")).to_have_count(1)
    expect(page.locator(".area-outline")).to_be_visible()
    assert problems_of_page(page, axe_script) == []

    plain.open("area")
    chart.focus()
    for keys in (["Enter"], ["Shift+ArrowRight", "Enter"], ["Shift+ArrowUp", "Enter"]):
        before = status.text_content()
        for pressed in keys:
            page.keyboard.press(pressed)
        expect(status).not_to_have_text(before)
    expect(page.locator(".map-cross")).to_be_visible()
    page.keyboard.press("Backspace")
    expect(status).to_contain_text("2 corners of at least 3.")
    plain.choose_units("°F, mph")
    page.get_by_label("Circle").check()
    go_to_suva("Centre on a place")
    expect(status).to_contain_text("18.14° S")
    page.get_by_label("Radius (mi)").fill("10")
    near = save("Capital")["near"]
    assert (near["longitude"], near["latitude"], near["radiusKm"]) == pytest.approx(
        (*SUVA_POSITION, 16.09), abs=0.02
    )

    plain.open("area")
    page.get_by_label("GeoJSON", exact=True).check()
    page.get_by_label("Or paste GeoJSON").fill('{"type": "Point", "coordinates": [1, 2]}')
    expect(plain.card("Where")).to_contain_text("has no Polygon")
    geometry = {"type": "Polygon", "coordinates": [[[10, 50], [11, 50], [11, 51], [10, 50]]]}
    file = tmp_path / "County.geojson"
    file.write_text(json.dumps({"type": "Feature", "properties": {}, "geometry": geometry}))
    page.get_by_label("Open a file").set_input_files(file)
    expect(page.get_by_label("Name", exact=True)).to_have_value("County")
    expect(page.locator(".area-outline")).to_be_visible()
    assert json.loads(save("County")["geoJson"]) == geometry

    plain.open("area")
    page.get_by_label("Zones", exact=True).check()
    page.get_by_label("Find a zone").fill("savoie")
    page.get_by_role("checkbox", name="Haute-Savoie").check()
    assert problems_of_page(page, axe_script) == []
    assert save("Alps")["zones"] == [{"code": "FR074"}]
    expect(plain.card("In force")).to_contain_text("Avalanche in Alps")

    plain.open("alerts")
    expect(plain.card("Areas").get_by_role("heading", level=3)).to_have_text(
        [f"{MARKUP} In force", "Capital Quiet", "County Quiet", "Alps In force"]
    )
    plain.button(f"Unwatch {MARKUP}").click()
    expect(plain.card("In force").get_by_role("article")).to_have_count(1)
    page.goto(area_url)
    expect(page.get_by_text("You are not watching such an area")).to_be_visible()


@contextmanager
def running_receiver(statuses):
    """Runs an HTTP server that answers with the last of `statuses`, and yields its host and port."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(statuses[-1])
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def test_channels_are_added_tested_and_confirmed_and_their_secret_is_not_kept(
    browser, deployment, embedded_server, mailbox, axe_script
):
    statuses = [500]
    with BrowserSession(browser, embedded_server) as site, running_receiver(statuses) as host:
        (code, key), name = site.add_site(), unique("ann")
        token, page, channels = site.sign_in_by_token(name), site.page, site.card("Channels")
        page.on("dialog", lambda dialog: dialog.accept())
        site.graphql(
            token,
            ADD_RULE,
            input={"name": "Heat", "stationId": code, "measurement": "temperature", "above": 30},
        )
        site.open("alerts")
        site.button("Set up a channel").click()
        channels.get_by_label("E-mail", exact=True).check()
        page.get_by_label("E-mail address").fill(f"{name}+a@example.org")
        site.button("Add the channel").click()
        expect(channels).to_contain_text(f"{name}+a@example.org Waiting for confirmation")
        warning = page.get_by_text("Your alerts are not sent anywhere.")
        expect(warning).to_be_visible()

        [link] = re.findall(r"http://\S+/confirm\S+", mailbox.get(timeout=60).get_body("plain").get_content())
        with site.context.new_page() as confirmation:
            confirmation.goto(link)
            with confirmation.expect_response(link):
                confirmation.get_by_role("button").click()
        expect(channels).not_to_contain_text("Waiting for confirmation")
        expect(warning).not_to_be_visible()

        site.button("Add a channel").click()
        page.get_by_label("ntfy URL").fill("ftp://nothing")
        site.button("Add the channel").click()
        expect(channels.get_by_role("alert")).to_contain_text("This must start with ntfy://")
        assert problems_of_page(page, axe_script) == []
        page.get_by_label("ntfy URL").fill(f"ntfy://{host}/hidden-topic")
        site.button("Add the channel").click()
        site.button("Send a test to ntfy at 127.0.0.1").click()
        expect(channels).to_contain_text(re.compile("The last message failed: .*500"))
        statuses.append(200)
        site.button("Send a test to ntfy at 127.0.0.1").click()
        expect(channels).to_contain_text("The test message was sent.")
        site.button("Add a channel").click()
        expect(page.get_by_label("ntfy URL")).to_have_value("")
        assert "hidden-topic" not in page.content() + page.evaluate(
            "JSON.stringify([localStorage, sessionStorage])"
        )
        site.button("Remove ntfy at 127.0.0.1").click()
        expect(channels.get_by_role("listitem")).to_have_count(1)

        statuses.append(410)
        site.graphql(
            token, "mutation ($url: String!) { addWebhook(url: $url) { secret } }", url=f"http://{host}/hook"
        )
        site.post("/v1/telemetry", key, {"temperature": 35})
        while not site.graphql(token, "{ me { webhooks { disabled } } }")["me"]["webhooks"][0]["disabled"]:
            page.wait_for_timeout(50)
        page.reload()
        expect(site.card("Webhooks")).to_contain_text(f"{host} Disabled")
        assert mailbox.get(timeout=60)["To"] == f"{name}+a@example.org"


def test_a_visitor_sees_a_storms_headline_follow_its_peak_and_pages_through_a_places_past(plain, tmp_path):
    code, key = plain.add_site()
    page = plain.open(f"place/{code}")
    plain.wait_until_loaded()
    plain.post("/v1/telemetry", key, {"windSpeed": 41})
    expect(plain.card("Alerts")).to_contain_text("41")
    plain.post("/v1/telemetry", key, {"windSpeed": 44})
    expect(plain.card("Alerts")).to_contain_text("44")
    plain.choose_units("°C, km/h")
    expect(plain.card("Alerts")).to_contain_text(re.compile(r"158(\.4)? km/h"))

    position = plain.graphql(
        None, "query ($id: ID!) { location(id: $id) { coordinates { latitude longitude } } }", id=code
    )
    circle = "<circle>{latitude},{longitude} 5</circle>".format(**position["location"]["coordinates"])
    import_warnings(plain, tmp_path, {f"Flood {number}": circle for number in range(21)})
    expect(plain.card("Alerts").get_by_role("article")).to_have_count(22)
    page.get_by_role("link", name="Past alerts").click()
    alerts = plain.card("Newest first").get_by_role("listitem")
    expect(alerts).to_have_count(20)
    plain.button("Show older").click()
    expect(alerts).to_have_count(22)
    page.get_by_label("Kind").select_option("storm")
    expect(alerts).to_have_text([re.compile("High wind")])
    page.get_by_label("Period").select_option("dates")
    page.get_by_label("Last day").fill("2020-01-01")
    expect(plain.card("Newest first")).to_contain_text("No alert matches")
    page.get_by_label("First day").fill("2020-01-02")
    expect(page.get_by_role("alert")).to_have_text("The first day must not be after the last.")
