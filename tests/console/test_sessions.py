"""Browser tests of sessions: signing in through a real OpenID provider, several tabs, and several users."""

import re
from time import time

from playwright.sync_api import expect

from tests.console.browser_session import LONDON, unique

SAVED = "{ me { locations { id } } }"


def user_id(session):
    return session.graphql(None, "{ me { id } }")["me"]["id"]


def set_session_cookie(session, user, seconds=3600):
    """Replaces the cookie without the console's knowledge, as a sign-in through another app would."""
    cookie = {"name": "barograph_session", "value": session.token_for(user, seconds), "httpOnly": True}
    session.context.add_cookies([{**cookie, "url": session.server.url, "expires": time() + seconds}])


def test_a_lapsed_session_says_so_and_signing_in_again_restores_the_page_the_draft_and_the_notices(site):
    (place, key), name = site.add_site(), unique("ann")
    site.expected_errors = ["401", "409", "WebSocket"]
    page = site.open(f"place/{place}")
    site.sign_in_at_provider(name)
    site.toggle_on("Get alerts")
    page.get_by_label("Your report").fill("Half a thought")
    site.open("alerts")
    expect(site.card("In force")).to_contain_text("All is calm")

    set_session_cookie(site, user_id(site), seconds=3)
    page.reload()
    expect(page.get_by_role("banner")).to_contain_text("Your session has ended")
    expect(page.get_by_role("main")).to_contain_text("Your alerts cannot be checked")
    expect(page.get_by_text(re.compile(f"All is calm|Reconnecting|{name}"))).to_have_count(0)

    site.start_provider_sign_in(page.get_by_role("link", name="Sign in again"))
    site.submit_provider_forms(name)
    expect(site.card("In force")).to_contain_text("All is calm")
    expect(page.get_by_text("Your session has ended")).to_have_count(0)
    site.post("/v1/telemetry", key, {"windSpeed": 41})
    site.toasts().get_by_role("link", name=place).click()
    expect(page.get_by_label("Your report")).to_have_value("Half a thought")


def test_every_tab_follows_a_change_of_user_and_none_writes_into_the_wrong_account(site):
    (anns_place, anns_key), (bobs_place, bobs_key) = site.add_site(), site.add_site()
    site.expected_errors = ["409"]
    site.sign_in_at_provider(unique("ann"))
    site.account_link().click()
    ann, tab = user_id(site), site.new_tab(f"place/{anns_place}")
    tab.toggle_on("Get alerts")
    tab.page.get_by_label("Your report").fill("Ann's draft")

    site.button("Sign out").click()
    expect(tab.account_link()).to_have_text("Sign in")
    bobs_name = unique("bob")
    site.sign_in_at_provider(bobs_name)
    expect(tab.account_link()).to_contain_text(bobs_name)
    expect(tab.button("Get alerts")).to_have_attribute("aria-pressed", "false")
    expect(tab.page.get_by_label("Your report")).to_have_value("")

    # Bob's notice follows Ann's alert, so it shows that hers caused none.
    site.post("/v1/telemetry", anns_key, {"windSpeed": 41})
    expect(tab.card("Alerts")).to_contain_text("High wind")
    tab.open(f"place/{bobs_place}")
    expect(tab.page.get_by_role("heading", level=1)).to_have_text(bobs_place)
    tab.toggle_on("Get alerts")
    site.post("/v1/telemetry", bobs_key, {"windSpeed": 41})
    for session in (site, tab):
        expect(session.toasts().get_by_role("link")).to_have_text([bobs_place])

    # Any query would notice the new cookie, so they are held back until the mutation has been sent.
    held = []
    site.context.route(
        "**/graphql",
        lambda route: route.fallback() if "mutation" in route.request.post_data else held.append(route),
    )
    set_session_cookie(site, ann)
    with tab.page.expect_response(
        lambda response: "mutation Save" in (response.request.post_data or "")
    ) as reply:
        tab.button("Save").click()
    assert reply.value.status == 409
    site.context.unroute("**/graphql")
    assert site.graphql(None, SAVED)["me"]["locations"] == []
    for session in (site, tab):
        expect(session.account_link()).to_contain_text("ann-")


def test_a_confirmed_deletion_signs_every_tab_out_and_nothing_recreates_the_profile(site):
    site.sign_in_at_provider(unique("ann"))
    page = site.open("account")
    ann, tab = user_id(site), site.new_tab("feed")
    tab.page.get_by_label("Your report").fill("A secret draft")
    other_device = site.context.storage_state()

    site.button("Delete account").click()
    page.keyboard.type("no\n")
    expect(page.get_by_text("Nothing was deleted")).to_be_visible()
    page.get_by_label("To confirm").fill("Delete")
    site.button("Delete for good").click()
    expect(site.toasts()).to_contain_text("account has been deleted")
    expect(tab.account_link()).to_have_text("Sign in")
    page.reload()
    expect(site.account_link()).to_have_text("Sign in")
    assert "secret" not in page.evaluate("JSON.stringify(localStorage)")

    # Another device still has a valid cookie.
    site.context.add_cookies(other_device["cookies"])
    [origin] = other_device["origins"]
    page.evaluate(
        "(items) => items.forEach(({ name, value }) => (localStorage[name] = value))", origin["localStorage"]
    )
    page.reload()
    expect(site.account_link()).to_have_text("Sign in")
    assert "secret" not in page.evaluate("JSON.stringify(localStorage)")
    assert site.graphql(None, "query ($id: ID!) { user(id: $id) { id } }", id=ann) == {"user": None}


def test_cancelling_at_the_provider_shows_a_page_that_leads_back(site):
    site.expected_errors = ["400", "favicon", "404"]
    page = site.open(f"place/{LONDON}")
    site.account_link().click()
    page.get_by_role("link", name="Sign in with your provider").click()
    page.get_by_role("link", name="Cancel").click()
    expect(page.get_by_role("main")).to_contain_text("The sign-in was cancelled")
    page.get_by_role("link", name="Go back").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("London")
