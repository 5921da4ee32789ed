"""Checks the open page with axe-core in both themes, and its layout on a phone."""

from playwright.sync_api import expect

DARK_BACKGROUND = "rgb(11, 17, 28)"
RUN_AXE = """async (options) => {
  const { violations } = await axe.run({ resultTypes: ["violations"], ...options });
  return violations
    .filter(({ impact }) => impact === "serious" || impact === "critical")
    .flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html}`));
}"""
# A word that is broken across lines has a rectangle on each. Only a long one, such as a URL, may be.
FIND_BROKEN_WORDS = """() => {
  const [broken, texts] = [[], document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT)];
  while (texts.nextNode()) {
    const text = texts.currentNode;
    if (text.parentElement.closest(".visually-hidden, thead, pre, code")) continue;
    for (const { 0: word, index } of text.data.matchAll(/(?<!\\S)\\p{L}{2,14}(?=[.,]?(?!\\S))/gu)) {
      const range = new Range();
      range.setStart(text, index);
      range.setEnd(text, index + word.length);
      if (new Set([...range.getClientRects()].map(({ top }) => top)).size > 1) broken.push(word);
    }
  }
  return broken;
}"""


def problems_of_page(page, axe_script):
    """Checks the open page on a desktop in the light theme, and on phones in the dark theme."""
    if not page.evaluate("'axe' in window"):
        page.evaluate(axe_script)
    page.set_viewport_size({"width": 1200, "height": 800})
    page.emulate_media(color_scheme="light")
    problems = page.evaluate(RUN_AXE, {})
    page.set_viewport_size({"width": 390, "height": 800})
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", DARK_BACKGROUND)
    problems += page.evaluate(RUN_AXE, {})
    problems += [f"broken word: {word}" for word in page.evaluate(FIND_BROKEN_WORDS)]
    page.set_viewport_size({"width": 320, "height": 640})
    page.wait_for_function("() => document.documentElement.scrollWidth <= innerWidth")
    return problems
