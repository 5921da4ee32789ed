import pytest
from pydantic import ValidationError

from core.rates.limiter import Limiter, RateLimitedError, RateLimits
from core.rates.rate import Rate, parse_rate
from core.settings import Settings


class Clock:
    now = 1000.1

    def __call__(self):
        return self.now


async def test_a_caller_over_the_limit_is_rejected_until_its_retry_after_time():
    clock = Clock()
    limiter = Limiter("user", Rate(2, 60), clock=clock)

    assert dict(await limiter.count("ann")) == {
        b"ratelimit-policy": b'"user";q=2;w=60',
        b"ratelimit": b'"user";r=1;t=60',
    }
    clock.now += 20.5
    await limiter.count("ann")
    with pytest.raises(RateLimitedError) as rejected:
        await limiter.count("ann")
    await limiter.count("bob")

    headers = dict(rejected.value.headers)
    assert (headers[b"ratelimit"], headers[b"retry-after"]) == (b'"user";r=0;t=40', b"40")
    clock.now += 40
    assert dict(await limiter.count("ann"))[b"ratelimit"] == b'"user";r=1;t=60'


async def test_a_station_that_reports_every_second_is_never_rejected():
    clock = Clock()
    limiter = Limiter("station", parse_rate(Settings().rate_limit_station), clock=clock)
    remaining = []
    for _ in range(3600):
        remaining.append(int(dict(await limiter.count("mast"))[b"ratelimit"].split(b";")[1][2:]))
        clock.now += 1
    assert min(remaining) >= 539


async def test_the_oldest_callers_are_evicted_when_the_table_is_full():
    limiter = Limiter("anonymous", Rate(1, 60), max_callers=10)
    for caller in range(11):
        await limiter.count(str(caller))

    await limiter.count("0")
    with pytest.raises(RateLimitedError):
        await limiter.count("10")


def test_the_failed_sign_in_limit_is_off_with_the_anonymous_limit_unless_it_is_set():
    def is_limited(**overrides):
        return RateLimits(Settings(**overrides)).failed_sign_ins is not None

    assert is_limited()
    assert not is_limited(rate_limit_anonymous="OFF")
    assert is_limited(rate_limit_anonymous="off", rate_limit_failed_sign_ins="5 / hour")


@pytest.mark.parametrize(
    ("name", "value", "advice"),
    [
        ("rate_limit_user", "600", "600/minute"),
        ("rate_limit_station", "0/minute", "or off"),
        ("trusted_proxies", "proxy.example", "10.0.0.0/8"),
        ("cors_origins", "app.example", "https://app.example.com"),
        ("cors_origins", "https://app.example/page", "https://app.example.com"),
        ("cors_origins", "https://*.example", "https://app.example.com"),
        ("cors_origins", "null", "https://app.example.com"),
    ],
)
def test_a_malformed_setting_is_rejected_with_an_example(name, value, advice):
    with pytest.raises(ValidationError, match=advice):
        Settings(**{name: value})
