import pytest

from core import clock
from core.http.graphql import Caller
from core.security.identity import Identity
from gateway.admission import RequestContext
from gateway.errors import RequestError


def context_for(id, lifetime):
    return RequestContext(Caller(identity=Identity(id, clock.now() + lifetime)), "192.0.2.1", ())


async def test_built_in_operations_are_not_run_for_a_partner(service):
    assert await service.run(context_for("user:ann", clock.HOUR), "{ book { id } }") == {
        "data": {"book": {"id": "1"}}
    }
    with pytest.raises(RequestError) as rejected:
        await service.run(context_for("partner:acme", clock.HOUR), "{ book { id } }")
    assert rejected.value.code == "PERSISTED_QUERY_REQUIRED"
