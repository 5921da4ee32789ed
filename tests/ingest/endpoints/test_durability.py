from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from core.log.kafka.admin import admin_client
from tests.ingest.endpoints.conftest import KEY
from tests.support.fixtures import cluster_only, embedded_only


@cluster_only
async def test_kafka_syncs_each_reading_unless_it_has_three_replicas(endpoints, settings):
    assert (await endpoints.post('{"temperature": 1}')).status == 202
    topic = ConfigResource(ConfigResourceType.TOPIC, f"{settings.namespace}.readings")
    async with admin_client(settings) as admin:
        [response] = await admin.describe_configs([topic])

    assert {name: value for name, value, *_ in response.resources[0][-1]}["flush.messages"] == "1"


@embedded_only
async def test_a_key_that_has_been_used_is_nowhere_on_disk(endpoints, settings):
    assert (await endpoints.post('{"temperature": 1}')).status == 202
    stored = b"".join(path.read_bytes() for path in settings.data.glob("*.sqlite*"))
    assert b"mast" in stored
    assert KEY.encode() not in stored
