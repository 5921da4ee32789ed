import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core.channels.urls import SERVICES, parse_channel
from core.errors import BadInputError


@pytest.mark.parametrize(
    ("url", "label", "server"),
    [
        ("ntfy://hunter2", "ntfy at ntfy.sh", "https://ntfy.sh"),
        ("ntfy://ntfy.sh/hunter2?mode=cloud", "ntfy at ntfy.sh", "https://ntfy.sh"),
        (" https://ntfy.sh/hunter2\n", "ntfy at ntfy.sh", "https://ntfy.sh"),
        ("NTFYS://ann:hunter2@Push.test:8443/hunter2/", "ntfy at push.test", "https://push.test:8443"),
        ("ntfy://[::1]:80/hunter2?token=tk_hunter2", "ntfy at [::1]", "http://[::1]:80"),
        ("tgram://bot123:hunter2/@weather", "Telegram chat @weather", None),
        ("https://hooks.slack.com/services/T1/B2/hunter2", "Slack webhook", None),
        ("slack://xoxb-1-hunter2/#weather", "Slack #weather", None),
        ("https://discord.com/api/webhooks/123456789/hunter2", "Discord webhook …6789", None),
        ("pover://hunter2@hunter2/phone?sound=siren", "Pushover on phone", None),
        ("matrixs://hunter2@home.test/!abc:home.test", "Matrix room !abc:home.test", "https://home.test"),
        ("matrix://bot:hunter2@home.test/%23weather", "Matrix room #weather", "http://home.test"),
        ("mailto:ann+rain@Bücher.example", "ann+rain@xn--bcher-kva.example", None),
    ],
)
def test_a_url_has_a_label_without_its_secret_and_names_the_server_to_check(url, label, server):
    channel = parse_channel(url)
    assert (channel.label, channel.server) == (label, server)


@pytest.mark.parametrize(
    ("url", "equivalent"),
    [
        ("ntfy.sh/a?priority=5&xtags=b", "ntfy://a?priority=MAX&tags=b"),
        ("ntfys://push.test?to=a", "ntfys://push.test/a"),
        ("tgram://1:a/?to=-2&thread=3&silent=no", "tgram://1:a/-2?topic=3"),
        ("https://ptb.discord.com/api/v10/webhooks/1/a?thread_id=2", "discord://1/a?thread=2"),
        ("pover://u@a?to=b,c&priority=-1", "pover://u@a/b/c?priority=moderate"),
    ],
)
def test_other_spellings_describe_the_same_channel(url, equivalent):
    assert parse_channel(url) == parse_channel(equivalent)


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("", "must start with ntfy://"),
        ("json://hunter2.test", "must start with"),
        ("https://hunter2.test", "must start with"),
        ("mailtos://ann:hunter2@mail.test", "must start with"),
        ("ntfy://hunter2 json://b.test", "no spaces"),
        ("ntfy://hunter2" + "a" * 2000, "at most 2,000 characters"),
        ("ntfy://", "topic is missing"),
        ("ntfy://push.test", "topic is missing"),
        ("ntfy://ann:hunter2@myserver", "topic is missing"),
        ("ntfy://push.test/hunter2?to=other", "one topic"),
        ("https://push.test/hunter2", "replace https:// with ntfys://"),
        ("hunter2@example.org", "write mailto:ADDRESS"),
        ("ntfy://push.test/hunter2/other", "one topic"),
        ("ntfy://push.test/hunter2,other", "one topic"),
        ("ntfy://push.test:99999/hunter2", "host or port"),
        ("ntfy://a.test%2F@b.test%23/hunter2", "host or port"),
        ("ntfy://hunter2?priority=loud", "`priority` must be one of"),
        ("ntfy://hunter2?token=a%0D%0Ab", "`token` parameter is malformed"),
        ("ntfy://hunter2?mode=cloud&mode=private", "repeated parameter"),
        *(
            (f"ntfy://hunter2?{parameter}=hunter2", r"parameter \(allowed: `token`")
            for parameter in ("attach", "email", "verify", "redirect", "rto", "format", "port", "retry")
        ),
        ("tgram://123:hunter2", "chat id is missing"),
        ("tgram://hunter2/1", "bot token is malformed"),
        ("tgram://123:hunter2/1?template=a.json", "unknown or repeated parameter"),
        ("slack://T1/hunter2", "token is missing"),
        ("slack://xoxb-hunter2", "Slack channel is missing"),
        ("discord://1/hunter2/../2", "token is malformed"),
        ("tgram://bot@123:hunter2/1", "no name or password"),
        ("discord://bot:hunter2@1/hunter2", "no password"),
        ("discord://a%0Ab@1/hunter2", "sender's name is malformed"),
        ("pover://hunter2", "user key is missing"),
        ("pover://u@hunter2/%23group", "device's name is malformed"),
        ("matrixs://hunter2@home.test", "room is missing"),
        ("matrixs://hunter2@home.test/@ann:home.test", "room is malformed"),
        ("matrixs://home.test/#room", "access token is missing"),
        *(
            (f"mailto:{text}", "one e-mail address")
            for text in (
                "//ann:hunter2@mail.test",
                "a@b.test,c@d.test",
                "a@b.test?bcc=c@d.test",
                "a@b.test%0D%0ABcc:c@d.test",
                "a%25b.test@c.test",
                "root@localhost",
                "a@[127.0.0.1]",
                "é@b.test",
                "a" * 250 + "@b.test",
            )
        ),
    ],
    ids=lambda text: text[:50],
)
def test_a_bad_url_is_refused_with_its_cause_and_without_its_secret(url, cause):
    with pytest.raises(BadInputError, match=cause) as refusal:
        parse_channel(url)
    assert "hunter2" not in str(refusal.value)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    st.sampled_from(["mailto:", *(f"{service.schemes[0]}://" for service in SERVICES)]),
    st.text("a1:/@?#&=%.[]é", max_size=20),
)
def test_any_text_is_either_parsed_or_refused_as_bad_input(start, rest):
    try:
        channel = parse_channel(start + rest)
    except BadInputError:
        return
    assert channel.label.isprintable()
