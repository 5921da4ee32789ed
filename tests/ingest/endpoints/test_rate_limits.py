import grpc
import pytest

from ingest.endpoints.grpc import Batch
from tests.ingest.endpoints.conftest import KEY, WUNDERGROUND, rpc_error
from tests.support.fixtures import embedded_only

pytestmark = embedded_only

READING = b'{"temperature": 4}'


@pytest.fixture
def rates():
    return {"rate_limit_station": "4/hour", "rate_limit_failed_sign_ins": "2/hour"}


def uploads(endpoints):
    return [
        endpoints.post(READING),
        endpoints.request(f"{WUNDERGROUND}&tempf=50"),
        endpoints.request(f"/v1/ecowitt/{KEY}", b"tempf=51"),
    ]


async def test_all_endpoints_share_one_rate_limit_per_station(endpoints):
    accepted = [await upload for upload in uploads(endpoints)]
    await endpoints.rpc.send({"temperature": 5})
    rejected = [await upload for upload in uploads(endpoints)]
    stream = endpoints.rpc.stream()
    await stream.write(Batch(readings=[{"temperature": 7}]))

    assert [response.headers["RateLimit"].split(";")[1] for response in accepted] == ["r=3", "r=2", "r=1"]
    assert [(response.status, int(response.headers["Retry-After"]) > 0) for response in rejected] == [
        (429, True)
    ] * 3
    for error in (await rpc_error(endpoints.rpc.send({"temperature": 6})), await rpc_error(stream.read())):
        assert error.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
        assert int(error.trailing_metadata()["retry-after"]) > 0
    assert len(await endpoints.logged()) == 4


async def test_bad_keys_are_limited_without_locking_out_a_station_at_the_same_address(endpoints):
    first = await rpc_error(endpoints.rpc.send({"temperature": 5}, key="wrong"))
    later = [
        await endpoints.request("/v1/telemetry", READING, Authorization="Bearer wrong") for _ in range(2)
    ]

    assert first.code() == grpc.StatusCode.UNAUTHENTICATED
    assert [response.status for response in later] == [401, 429]
    assert (await endpoints.post(READING)).status == 202
