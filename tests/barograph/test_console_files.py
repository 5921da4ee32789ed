"""How the console's static files are served."""

from core.settings import Settings
from tests.support.installation import installation


async def test_only_the_console_files_are_served_and_they_carry_a_content_security_policy(tmp_path):
    async with installation(Settings(data=tmp_path), ["gateway"]) as site:
        http = site.client.session
        page, module = await http.get("/"), await http.get("/console/api/graphql.js")
        assert (page.content_type, module.content_type) == ("text/html", "text/javascript")
        assert "default-src 'none'" in page.headers["Content-Security-Policy"]
        assert "unsafe" not in page.headers["Content-Security-Policy"]

        again = await http.get("/", headers={"If-None-Match": page.headers["ETag"]})
        other = await http.get("/", headers={"If-None-Match": module.headers["ETag"]})
        assert (again.status, other.status) == (304, 200)
        assert [(await http.head("/")).status, (await http.post("/")).status] == [200, 405]
        for path in ("", "api", "__init__.py", "..%2F__init__.py"):
            assert (await http.get(f"/console/{path}")).status == 404
        setup = await (await http.get("/console/setup.json")).json()
        assert (setup["hasProvider"], setup["isDemo"]) == (False, False)
        assert [kind in setup["flagKinds"] for kind in ("leak", "uvIndex")] == [True, False]
        assert [kind in setup["summedKinds"] for kind in ("precipitation", "rainRate")] == [True, False]
