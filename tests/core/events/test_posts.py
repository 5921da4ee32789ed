"""Validation of a post's text, and extraction of its hashtags."""

import pytest

from core.errors import BadInputError
from core.events.posts import extract_hashtags, validate_post_text


@pytest.mark.parametrize(
    ("text", "tags"),
    [
        ("#Hail on Main St. #HAIL, (#wind_gust)!", ["hail", "wind_gust"]),
        ("#बारिश #น้ำท่วม #ГРОЗА", ["बारिश", "น้ำท่วม", "гроза"]),
        ("#Gre\u0302le #grêle", ["grêle"]),
        ("今日は\uff03台風。", ["台風"]),
        ("#می\u200cبارد #rain\u200d #snow\ufe0f", ["می\u200cبارد", "rain", "snow"]),
        ("https://example.org/é#radar www.example.org/?#map example.org/#top #ice", ["ice"]),
        ("C#m, route #66, # and #i95", ["i95"]),
        (f"#{'a' * 101}", []),
    ],
)
def test_tags_are_lower_cased_words_in_any_script(text, tags):
    assert extract_hashtags(text) == tags


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" \n", "is empty"),
        ("🌪" * 501, "501 characters"),
        ("a\0", "NUL"),
        ("a\ud83c", "half of a character"),
        (" ".join(f"#t{number}" for number in range(21)), "21 tags"),
    ],
    ids=["blank", "long", "nul", "surrogate", "tags"],
)
def test_invalid_text_is_rejected_with_its_cause(text, message):
    with pytest.raises(BadInputError, match=message):
        validate_post_text(text, is_share=False)


def test_text_may_have_500_characters_of_any_byte_length_and_may_be_empty_in_a_share():
    assert validate_post_text("🌪" * 500, is_share=False) == "🌪" * 500
    assert validate_post_text("", is_share=True) == ""
