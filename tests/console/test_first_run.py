"""The first-run page: its commands are run, and its settings are used, as the page shows them."""

import os
import re
import shlex
import subprocess
import sys
from copy import copy
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import grpc
import pytest
from playwright.sync_api import expect

from ingest.endpoints.grpc import Batch, Receipt
from tests.console.browser_session import BrowserSession, unique
from tests.console.conftest import MIN_POPULATION, NETWORK_HOST
from tests.support.asgi_server import free_port
from tests.support.deployment import Deployment
from tests.support.fixtures import seeded_embedded_settings

OUTAGE_ERRORS = ["ERR_CONNECTION", "ERR_EMPTY_RESPONSE", "WebSocket", "503"]


@pytest.fixture
def fresh(browser, deployment, providers, tmp_path):
    """A browser session on a new install. With `--live`, it would fetch from the local stand-ins."""
    settings = seeded_embedded_settings(tmp_path, min_population=MIN_POPULATION, **providers.settings)
    with Deployment(settings, tmp_path) as server, BrowserSession(browser, server) as session:
        server.start()
        yield session


def copied(session, name):
    """Presses a Copy button, and returns the text that pasting gives."""
    session.button(f"Copy {name}").click()
    expect(session.button(f"Copy {name}")).not_to_have_attribute("aria-busy", "true")
    with session.context.new_page() as editor:
        editor.set_content("<textarea></textarea>")
        editor.get_by_role("textbox").press("ControlOrMeta+V")
        return editor.get_by_role("textbox").input_value()


def run_in_shell(server, command):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = server.environment | {"PATH": path, "no_proxy": "127.0.0.1"}
    result = subprocess.run(
        command, shell=True, env=environment, cwd=server.settings.data, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


def use_token(session, token):
    session.page.get_by_label("Paste the token here").fill(token)
    session.button("Use token").click()


def submit_station(session, code, coordinates):
    session.page.get_by_label("Id", exact=True).fill(code)
    session.page.get_by_role("textbox", name="Coordinates").fill(coordinates)
    session.button("Add the station").click()


def shown_key(session):
    return session.page.get_by_role("region", name="The key of").locator("code")


def settings_for(session, kind, expected_text):
    """Chooses a kind of station, and returns the settings that the page lists for it, by name."""
    session.page.get_by_label("Kind of station").select_option(label=kind)
    card = session.card("Settings")
    expect(card).to_contain_text(expected_text)
    names, values = (card.locator(selector).all_inner_texts() for selector in ("dt", "dd code"))
    return dict(zip(names, values, strict=True))


def send(url, body=None, headers=()):
    with build_opener(ProxyHandler({})).open(Request(url, body, dict(headers))) as response:
        return response.read().decode()


def firmware_url(settings):
    return f"http://{settings['Server IP / Hostname']}:{settings['Port']}{settings['Path']}"


def browser_contents(page):
    return page.evaluate("JSON.stringify([sessionStorage, localStorage, document.body.innerText])")


def expect_temperature(session, text):
    expect(session.card("First reading")).to_contain_text(re.compile(rf"Temperature\s*{text}"))


def test_a_new_install_leads_from_a_token_to_a_reading_in_every_protocol_and_to_real_weather(fresh):
    server, page = fresh.server, fresh.open()
    port, grpc_port = str(server.ports["gateway"]), str(free_port())
    fresh.expected_errors = OUTAGE_ERRORS
    expect(fresh.card("Welcome")).to_contain_text("This server has no weather yet")
    use_token(fresh, run_in_shell(server, copied(fresh, "the token command")))

    page.get_by_label("Name", exact=True).fill("Ann’s <b>garden</b>")
    for code, coordinates, problem in [
        ("my garden", "51.48, -0.29", "An id has up to 64"),
        ("garden", "51,48", "Give two numbers"),
        ("garden", "151.2, -33.9", "The latitude comes first"),
        ("EGLL", "51.48, -0.29", "Try “station-EGLL”"),
    ]:
        submit_station(fresh, code, coordinates)
        expect(page.get_by_role("form", name="New station").get_by_role("alert")).to_contain_text(problem)
    submit_station(fresh, "garden", "51.48 N 0.29 W")
    expect(fresh.card("The key of Ann’s <b>garden</b> (garden)")).to_be_visible()
    key = copied(fresh, "the key")
    expect(fresh.card("First reading")).to_contain_text("Waiting for a reading")
    expect(fresh.card("Settings")).to_contain_text("Another device cannot reach 127.0.0.1")

    # The key survives a change of units, the restart that the page asks for, and a reload.
    page.get_by_label("Kind of station").select_option(label="Self-built, with gRPC")
    page.get_by_label("gRPC port").fill(grpc_port)
    page.get_by_label("Server’s address").fill("192.168.1.20")
    expect(fresh.card("Settings")).to_contain_text(f"192.168.1.20:{grpc_port}")
    restart = shlex.split(copied(fresh, "the restart command"))
    assert restart == ["barograph", "serve", "--host", "0.0.0.0", "--port", port, "--grpc-port", grpc_port]
    server.stop()
    expect(fresh.card("Welcome")).to_contain_text("The server cannot be reached")
    fresh.choose_units("°F, mph")
    expect(shown_key(fresh)).to_have_text(key)
    server.start(arguments=restart[2:])
    page.reload()
    expect(shown_key(fresh)).to_have_text(key)
    expect(fresh.card("Welcome")).to_contain_text("This server has no weather yet")
    page.get_by_label("Server’s address").fill("127.0.0.1")

    shown = settings_for(fresh, "Self-built, with gRPC", f"127.0.0.1:{grpc_port}")
    with grpc.insecure_channel(shown["Target"], [("grpc.enable_http_proxy", 0)]) as channel:
        call = channel.unary_unary(shown["Method"], Batch.SerializeToString, Receipt.FromString)
        call(Batch(readings=[{"temperature": 10}]), metadata=[tuple(shown["Metadata"].split(": "))])
    expect_temperature(fresh, "50")
    expect(fresh.card("Welcome")).to_contain_text("The first weather has arrived")
    link = page.get_by_role("link", name="Open the station’s page")
    expect(link).to_have_attribute("href", "#/station/garden")

    # Each protocol sends another sensor. Firmware appends its fields to the path, or posts them.
    shown = settings_for(fresh, "Ecowitt", "WS View Plus")
    send(firmware_url(shown), b"PASSKEY=0A1B&stationtype=GW2000A&dateutc=now&temp1f=50")
    shown = settings_for(fresh, "Ambient Weather", "awnet")
    send(firmware_url(shown) + "&PASSKEY=0A:1B&stationtype=AMBWeatherV4.3.4&dateutc=now&temp2f=50")
    shown = settings_for(fresh, "Weather Underground protocol", "Station Key")
    credentials = f"ID={shown['Station ID']}&PASSWORD={shown['Station Key']}"
    send(f"{firmware_url(shown)}{credentials}&action=updateraw&dateutc=now&temp3f=50")
    settings_for(fresh, "WeeWX", "weewx.conf")
    weewx = dict(re.findall(r"(\w+) = (.*)", copied(fresh, "the WeeWX section")))
    credentials = f"ID={weewx['station']}&PASSWORD={weewx['password']}"
    send(f"{weewx['server_url']}?action=updateraw&{credentials}&dateutc=now&temp4f=50")
    shown = settings_for(fresh, "Self-built, with JSON", "POST request")
    send(shown["URL"], b'{"sensors": {"temperature.5": 10}}', [shown["Header"].split(": ")])
    run_in_shell(server, copied(fresh, "the curl command"))
    expect_temperature(fresh, r"39\.56")
    sensors = fresh.graphql(None, '{ station(id: "garden") { sensors { name } } }')["station"]["sensors"]
    assert {sensor["name"] for sensor in sensors} >= {f"temperature.{channel}" for channel in range(1, 6)}

    page.get_by_role("radio", name="Get real weather").check()
    live = shlex.split(copied(fresh, "the command for real weather"))
    assert live == ["barograph", "serve", "--live", "--port", port]
    server.stop()
    server.start(arguments=live[2:])
    expect(fresh.card("Get real weather")).to_contain_text("Real weather is on")
    fresh.button("See the weather").click()
    expect(fresh.card("Welcome")).to_contain_text("anywhere on earth")
    expect(fresh.card("Places with a station")).to_contain_text(re.compile("Ann’s <b>garden</b>.*40°"))
    page.get_by_role("link", name="The key and settings of garden").click()
    expect(shown_key(fresh)).to_have_text(key)
    page.once("dialog", lambda dialog: dialog.accept())
    fresh.button("Done").click()
    expect(fresh.button("Add the station")).to_be_visible()
    assert key not in browser_contents(page)


def test_the_demo_offers_a_real_server_in_place_of_the_station_form(demo):
    demo.open("start")
    demo.sign_in_by_click()
    expect(demo.card("Connect a station")).to_contain_text("barograph serve --port")
    expect(demo.button("Add the station")).to_have_count(0)


def test_the_import_commands_are_copied_over_plain_http_and_quote_the_file_name(plain, browser):
    server, code, name = copy(plain.server), unique("loft"), "-Ann's $(echo 2005) `log` *.csv"
    (server.settings.data / name).write_text("time,temperature\n2005-06-01T12:00:00Z,21\n")
    server.url = server.url.replace("127.0.0.1", NETWORK_HOST)
    with BrowserSession(browser, server) as remote:
        page = remote.open("start")
        assert page.evaluate("navigator.clipboard") is None
        page.get_by_role("radio", name="Import history").check()
        page.get_by_label("File", exact=True).fill("~/log.csv")
        expect(page.get_by_label("File", exact=True)).to_have_accessible_description(
            re.compile("home folder")
        )
        page.get_by_label("File", exact=True).fill(name)
        page.get_by_label("Station’s id").fill(code)
        page.get_by_label("Coordinates").fill("−61.5, −45.25")
        run_in_shell(server, copied(remote, "the command that adds the station"))
        expect(page.get_by_role("link", name=code)).to_have_attribute("href", f"#/station/{code}")
        assert "2005-06-01" in run_in_shell(server, copied(remote, "the command that checks the file"))
        run_in_shell(server, copied(remote, "the import command"))
        expect(remote.button("Copy the import command")).to_be_focused()

        # A restart must not lock out the browser, which has come over the network.
        page.get_by_role("radio", name="Get real weather").check()
        expect(remote.card("Get real weather")).to_contain_text("--live --host 0.0.0.0 --port")

    query = "query ($id: ID!) { location(id: $id) { coordinates { latitude longitude } } }"
    assert plain.graphql(None, query, id=code)["location"]["coordinates"] == {
        "latitude": -61.5,
        "longitude": -45.25,
    }
    plain.open(f"place/{code}")
    expect(plain.card("Current conditions")).to_contain_text("21°C")


def test_only_its_operator_sees_a_key_and_a_lost_key_is_replaced(site):
    def lose_the_response(route):
        if "RegisterStation" not in route.request.post_data:
            return route.fallback()
        route.fetch()
        return route.abort()

    def end_the_session():
        site.context.clear_cookies()
        expect(site.card("Connect a station")).to_contain_text("Sign in again as the same user")
        expect(shown_key(site)).to_have_count(0)

    page, code = site.open("start"), unique("roof")
    site.expected_errors = ["ERR_FAILED", "409", "401"]
    page.on("dialog", lambda dialog: dialog.accept())
    provider_link = page.get_by_role("link", name="Sign in with your provider")
    site.start_provider_sign_in(provider_link)
    site.submit_provider_forms("operator")

    page.route("**/graphql", lose_the_response)
    submit_station(site, code, "-62.5, 100.5")
    expect(page.get_by_role("form", name="New station")).to_contain_text("If the station was added")
    page.unroute("**/graphql")
    site.button(f"New key for {code}").click()
    key = shown_key(site).inner_text()
    send(firmware_url(settings_for(site, "Ecowitt", key)), b"dateutc=now&tempf=50")
    expect_temperature(site, "10")
    assert site.context.request.get(f"{site.server.url}/console/stored-weather.json").json()["hasWeather"]

    end_the_session()
    site.start_provider_sign_in(provider_link)
    site.submit_provider_forms("operator")
    expect(shown_key(site)).to_have_text(key)

    # A reading that was sent with the old key does not show that the new settings work.
    page.get_by_role("link", name="Operations").first.click()
    site.button(f"New key for {code}").click()
    expect(site.card("First reading")).to_contain_text("Waiting for a reading")
    assert (new_key := shown_key(site).inner_text()) != key

    end_the_session()
    name = unique("bob")
    use_token(site, site.token_for(f"user:{name}"))
    expect(site.card("Connect a station")).to_contain_text(
        re.compile(f"you are not one.*--sub {name} --scope admin.*not an operator’s")
    )
    use_token(site, site.token_for(f"user:{name}", scopes=["admin"]))
    expect(site.button("Add the station")).to_be_visible()
    assert new_key not in browser_contents(page)
