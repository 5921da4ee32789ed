"""Browser tests of signing in to the console, and of the features for signed-in users."""

import re

from playwright.sync_api import expect

from tests.console.browser_session import LONDON, TOKYO

MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script><b>hail</b> &amp; #hail'


def test_markup_in_a_post_and_in_a_name_stays_text(plain):
    plain.sign_in_by_token("writer")
    page = plain.page
    page.get_by_label("Name, as others see it").fill("<i>Writer</i>")
    plain.button("Save").click()
    expect(page.get_by_role("link", name="<i>Writer</i>")).to_be_visible()

    plain.open("feed").get_by_label("Your report").fill(MARKUP)
    plain.button("Post").click()
    post = plain.card("Your feed").get_by_role("article")
    expect(post.get_by_text(MARKUP, exact=True)).to_be_visible()
    expect(post).to_contain_text("<i>Writer</i>")
    expect(post.locator("img, script, b, i")).to_have_count(0)


def test_the_content_security_policy_blocks_inner_html_even_from_the_consoles_own_code(plain):
    plain.expected_errors = ["TrustedHTML"]
    attempt = "() => { try { document.body.innerHTML = '<b>x</b>' } catch (error) { return error.name } }"
    assert plain.open("account").evaluate(attempt) == "TypeError"


def test_the_demo_user_can_save_subscribe_like_follow_and_open_the_operations_page(demo):
    page = demo.open(f"place/{LONDON}")
    demo.sign_in_by_click()
    for name in ("Save", "Get alerts"):
        demo.button(name).click()
        expect(demo.button(name)).to_have_attribute("aria-pressed", "true")
    demo.open()
    expect(demo.card("Your places")).to_contain_text("London")
    expect(demo.card("Trending places")).to_contain_text("Miami")
    expect(demo.card("Trending tags")).to_contain_text("#storm")

    demo.open("alerts")
    expect(demo.card("Rules")).to_contain_text("Gale")
    expect(demo.card("Areas")).to_contain_text("Mid-Atlantic In force")
    with page.expect_response(lambda response: "ChangeSubscription" in (response.request.post_data or "")):
        page.get_by_label("Least severity for London").select_option("SEVERE")
    page.reload()
    expect(page.get_by_label("Least severity for London")).to_have_value("SEVERE")
    demo.button("Remove London").click()
    expect(demo.card("Subscriptions")).to_contain_text("Open a place")

    demo.open("feed")
    report = demo.card("Latest from everyone").get_by_role("article").first
    report.get_by_role("button", name="Like 0").click()
    expect(report.get_by_role("button", name="Like 1")).to_have_attribute("aria-pressed", "true")
    report.get_by_role("button", name="Follow").click()
    expect(demo.card("Your feed")).to_contain_text("Demo robot")

    page.get_by_role("link", name="Operations").click()
    station = demo.card("Stations").get_by_role("row", name="demo-sydney")
    expect(station).to_contain_text("60 s")
    expect(station.get_by_role("img")).to_have_accessible_name(re.compile(r"From 12\.\d\d\sV to 1"))
    expect(demo.card("Consumer lag")).to_contain_text("pipeline")
    expect(demo.card("Top operations")).to_contain_text("Conditions")


def test_the_home_page_shows_the_maximum_of_100_saved_locations(plain):
    token = plain.sign_in_by_token("traveller")
    locations = plain.graphql(token, '{ locations(search: "san", first: 100) { id } }')["locations"]
    saves = (
        f'p{index}: saveLocation(locationId: "{location["id"]}") {{ id }}'
        for index, location in enumerate(locations)
    )
    plain.graphql(token, f"mutation {{ {' '.join(saves)} }}")
    plain.open()
    expect(plain.card("Your places").get_by_role("link")).to_have_count(100)


def test_older_posts_load_one_page_at_a_time_and_an_author_can_delete_their_own(plain):
    token = plain.sign_in_by_token("diarist")
    create = "mutation ($text: String!, $id: ID) { createPost(text: $text, locationId: $id) { id } }"
    for number in range(7):
        plain.graphql(token, create, text=f"Report {number}", id=TOKYO)
    page, texts = plain.open(f"place/{TOKYO}"), plain.card("Reports").locator(".prose")
    plain.button("Show older").click()
    expect(texts).to_have_text([f"Report {number}" for number in range(6, -1, -1)])

    page.once("dialog", lambda dialog: dialog.accept())
    plain.button("Delete").first.click()
    expect(texts).to_have_count(6)
    assert len(plain.graphql(token, "{ feed { nodes { id } } }")["feed"]["nodes"]) == 6


def test_without_the_demo_only_a_valid_token_signs_in_and_a_revoked_one_signs_out(plain):
    plain.expected_errors = ["401"]
    page = plain.open("operations")
    page.get_by_role("main").get_by_role("link", name="Sign in").click()
    expect(plain.card("With a token")).to_be_visible()
    expect(plain.card("In the demo")).to_have_count(0)
    for bad_token, reason in (("ключ", "not an access token"), ("e30.e30.e30", "token")):
        page.get_by_label("Access token").fill(bad_token)
        plain.button("Use token").click()
        expect(page.get_by_role("alert")).to_contain_text(reason)

    plain.sign_in_by_token("guest", plain.server.run("token", "--sub", "guest"))
    expect(plain.open("operations").get_by_text("This page is for operators")).to_be_visible()
    expect(page.get_by_role("link", name="Operations")).to_have_count(0)

    plain.server.run("keys", "rotate", "--revoke-old")
    expect(page.get_by_role("banner")).to_contain_text("Your session has ended")
    expect(page.get_by_role("banner").get_by_role("link", name="Sign in again")).to_be_visible()
