"""Browser tests of writing, finding, sharing, editing and deleting posts."""

import pytest
from playwright.sync_api import expect

from tests.console.browser_session import MUNICH, BrowserSession, unique

CREATE = """mutation ($text: String!, $at: ID, $of: ID) {
    createPost(text: $text, locationId: $at, sharing: $of) { id }
}"""
REFRESH_MS = 15_000


@pytest.fixture
def other(browser, plain):
    """Another person's browser on the plain server."""
    with BrowserSession(browser, plain.server) as session:
        yield session


def create_post(session, token, text, **variables):
    return session.graphql(token, CREATE, text=text, **variables)["createPost"]["id"]


def reports(scope, text):
    return scope.get_by_role("article").filter(has_text=text)


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def lose_next_reply(page):
    """Lets the next `createPost` reach the server, and drops its response."""
    lost = []

    def forward(route):
        if lost or "CreatePost" not in route.request.post_data:
            return route.fallback()
        lost.append(route.fetch())
        return route.abort()

    page.route("**/graphql", forward)


def test_posting_again_after_a_lost_reply_makes_one_post(site):
    site.expected_errors = ["ERR_FAILED"]
    token = site.sign_in_by_token(unique("ann"))
    page, text = site.open("feed"), site.page.get_by_label("Your report")
    error = site.card("Your feed").get_by_role("alert")

    def post_and_lose_the_reply(report):
        lose_next_reply(page)
        text.fill(report)
        press(page, "Post")
        expect(error).to_contain_text("it is still posted only once")

    def stored():
        return [post["text"] for post in site.graphql(token, "{ feed { nodes { text } } }")["feed"]["nodes"]]

    post_and_lose_the_reply("Hail")
    assert stored() == ["Hail"]
    # The key is part of the draft, so it is the same in another tab.
    tab = site.new_tab("feed")
    expect(tab.page.get_by_label("Your report")).to_have_value("Hail")
    press(tab.page, "Post")
    expect(text).to_have_value("")
    assert stored() == ["Hail"]
    tab.page.close()

    # The same words in a new draft are a new post. A changed retry neither replaces it nor adds one unasked.
    post_and_lose_the_reply("Hail")
    text.fill("Sleet")
    press(page, "Post")
    expect(error).to_contain_text("already posted before you changed it")
    assert stored() == ["Hail", "Hail"]
    press(page, "Post")
    expect(site.card("Your feed").locator(".prose")).to_have_text(["Sleet", "Hail", "Hail"])


def test_a_post_is_found_shared_edited_and_deleted_in_every_list_tab_and_browser(plain, other):
    ann, bob, tag = unique("ann"), unique("bob"), unique("hail").replace("-", "_")
    plain.sign_in_by_token(ann)
    other.context.clock.install()
    other.sign_in_by_token(bob)
    page, bobs_page = plain.open("feed"), other.open("feed")
    other.wait_until_loaded()
    bobs_place = other.new_tab(f"place/{MUNICH}")
    expect(bobs_place.card("Reports").locator(".async-view > :not(.loading)").first).to_be_visible()

    page.get_by_label("Your report").fill(f"Golf balls #{tag.upper()} on route #66")
    page.get_by_role("combobox", name="Name a place").fill("Munich")
    page.keyboard.press("Enter")
    expect(plain.button("Remove Munich")).to_be_visible()
    press(page, "Post")
    expect(reports(page, tag)).to_contain_text(["in Munich"] * 2)
    expect(plain.button("Remove Munich")).to_have_count(0)

    # Another user's open pages show the post, and lead to its tag and its author.
    other.context.clock.fast_forward(REFRESH_MS)
    expect(reports(bobs_place.card("Reports"), tag)).to_be_visible()
    bobs_place.page.close()
    expect(reports(other.card("Your feed"), tag)).to_have_count(0)
    reports(other.card("Latest from everyone"), tag).locator(".prose").get_by_role("link").click()
    expect(bobs_page.get_by_role("heading", level=1)).to_have_text(f"#{tag}")
    other.card("Reports").get_by_role("link", name=ann).click()
    expect(bobs_page.get_by_text("0 followers")).to_be_visible()
    press(bobs_page, "Follow")
    expect(bobs_page.get_by_text("1 follower", exact=True)).to_be_visible()
    expect(other.button("Edit")).to_have_count(0)
    bobs_page.locator(".permalink").click()
    expect(bobs_page.get_by_role("heading", level=1)).to_have_text("Report")
    press(bobs_page, "Share")
    expect(bobs_page.get_by_label("Your comment")).to_be_focused()
    press(bobs_page, "Share now")
    other.toasts().get_by_role("link", name="Open").click()
    quote = bobs_page.get_by_role("blockquote")
    expect(quote).to_contain_text("Golf balls")

    # Both columns of both of the author's tabs follow a like, an edit and a deletion.
    tab = plain.new_tab("feed")
    own = reports(plain.card("Your feed"), tag)
    copies = [
        reports(each.page, tag).filter(has_not=each.page.get_by_role("blockquote")) for each in (plain, tab)
    ]
    expect(copies[1]).to_have_count(2)
    press(own, "Like 0")
    for both in copies:
        expect(both.get_by_role("button", name="Like 1", pressed=True)).to_have_count(2)
    press(own, "Edit")
    page.get_by_label("Text of the report").fill(f"Peas #{tag}")
    press(page, "Save")
    expect(own.get_by_role("button", name="Edit", exact=True)).to_be_focused()
    for both in copies:
        expect(both.locator(".prose")).to_have_text([f"Peas #{tag}"] * 2)
        expect(both).to_contain_text(["edited"] * 2)
    page.once("dialog", lambda dialog: dialog.accept())
    press(own, "Delete")
    for each in (plain, tab):
        expect(reports(each.page, tag)).to_have_count(0)

    other.context.clock.fast_forward(REFRESH_MS)
    expect(quote).to_have_text("The shared report has been deleted.")
    other.open(f"tag/{tag}")
    expect(other.card("Reports")).to_contain_text("No report has this tag.")


def test_odd_posts_and_addresses_are_shown_or_refused_plainly(plain):
    name = unique("cat")
    token, page = plain.sign_in_by_token(name), plain.page
    for text in ("\x85a" + "\n" * 497 + "b", "x\n" * 250, "y\u2028\u200b\r" * 125):
        create_post(plain, token, text)
    plain.open(f"author/user:{name}")
    texts = plain.card("Reports").locator(".prose")
    expect(texts).to_have_count(3)
    assert max(text.bounding_box()["height"] for text in texts.all()) < 400
    assert [text.split() for text in texts.all_inner_texts()[1:]] == [["x"] * 250, ["a", "b"]]

    # A post stays in its list while its form is open, although ten newer ones have arrived.
    plain.open("feed")
    press(reports(plain.card("Your feed"), "x x"), "Edit")
    page.get_by_label("Text of the report").fill("Second thoughts")
    newer = (f'p{number}: createPost(text: "Newer") {{ id }}' for number in range(10))
    plain.graphql(token, f"mutation {{ {' '.join(newer)} }}")
    press(plain.card("Your feed").get_by_role("article").first, "Like 0")
    expect(reports(plain.card("Your feed"), "Newer")).to_have_count(10)
    expect(page.get_by_label("Text of the report")).to_have_value("Second thoughts")
    press(page, "Cancel")
    expect(plain.card("Your feed").get_by_role("article")).to_have_count(10)

    # The server refuses the Braille blank, which the page takes for text.
    for text, reason in (("\u200b", "Write something"), ("\u2800", "no visible"), ("a" * 501, "at most 500")):
        page.get_by_label("Your report").fill(text)
        press(page, "Post")
        expect(plain.card("Your feed").get_by_role("alert")).to_contain_text(reason)

    for path, message in {
        "tag/two%20words": "Tag must be one word",
        "author/nobody": "There is no such spotter",
        "post/post:999999": "There is no such report",
    }.items():
        expect(plain.open(path).get_by_role("main")).to_contain_text(message)
