"""The REST routes for subscribing to a location's alerts."""

import pytest

from tests.barograph.rest.conftest import call, is_problem

pytestmark = pytest.mark.asyncio(loop_scope="module")

MY_LOCATIONS = "/v1/users/me/locations"


async def test_a_user_subscribes_with_or_without_a_body_and_unsubscribes(site):
    ann = await site.auth_headers("ann")
    (default,) = (await call(site, "POST", f"{MY_LOCATIONS}/egll/subscribe", ann)).body
    assert (default["location"]["id"], default["minSeverity"], len(default["kinds"])) == ("EGLL", "MINOR", 4)
    filters = {"minSeverity": "SEVERE", "kinds": ["OFFICIAL"]}
    assert (await call(site, "POST", f"{MY_LOCATIONS}/EGLL/subscribe", ann, json=filters)).body == [
        default | filters
    ]
    assert is_problem(await call(site, "POST", f"{MY_LOCATIONS}/nowhere/subscribe", ann), 404, "nowhere")
    assert (await call(site, "POST", f"{MY_LOCATIONS}/EGLL/unsubscribe", ann)).body == []
