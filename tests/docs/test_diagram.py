"""The manual's Mermaid diagrams render in a real browser."""

import re

from playwright.async_api import async_playwright

from tests.docs.pages import PAGES, blocks
from tests.docs.reader import OFFLINE_FLAGS
from tests.support.node import node_modules
from tests.support.tools import tool

DRAW = "async (text) => { document.body.innerHTML = (await mermaid.render('drawn', text)).svg }"


async def test_mermaid_draws_each_diagram_with_all_its_labels():
    diagrams = [block for page in PAGES for block in blocks(page) if block.language == "mermaid"]
    assert diagrams
    mermaid = node_modules("@mermaid-js/tiny@12.4.0") / "node_modules/@mermaid-js/tiny/dist/mermaid.tiny.js"
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=tool("chromium"), args=OFFLINE_FLAGS)
        for diagram in diagrams:
            page = await browser.new_page()
            await page.add_script_tag(path=mermaid)
            await page.evaluate(DRAW, diagram.text)
            drawn = "".join(await page.locator("svg .label, svg .cluster-label").all_text_contents())
            labels = re.findall(r'\[[("]?(.+?)[)"]?\]', diagram.text.replace("<br>", ""))
            assert labels
            assert [label for label in labels if label not in drawn] == [], diagram.position
