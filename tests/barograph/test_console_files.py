"""How the console's static files are served."""

import pytest

from barograph.console import vendor_files
from core.settings import Settings
from scripts.npm_packages import PACKAGES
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
        assert {"name": "dewPoint", "label": "Dew point"} in setup["commonMeasurements"]


async def test_the_maps_files_are_served_compressed_and_their_absence_is_reported(tmp_path, monkeypatch):
    settings = Settings(data=tmp_path, map_tiles="https://tile.openstreetmap.org/{z}/{x}/{y}.png")
    async with installation(settings, ["gateway"]) as site:
        http, script = site.client.session, "/console/vendor/leaflet/leaflet.js"
        gzipped, plain = (
            await http.get(script),
            await http.get(script, headers={"Accept-Encoding": "gzip;q=0"}),
        )
        assert [reply.headers.get("Content-Encoding") for reply in (gzipped, plain)] == ["gzip", None]
        assert await gzipped.read() == await plain.read()
        assert "img-src 'self' https://tile.openstreetmap.org;" in plain.headers["Content-Security-Policy"]
        for path in ("leaflet", "leaflet/integrity.txt", "leaflet/..%2Fleaflet%2Fleaflet.js"):
            assert (await http.get(f"/console/vendor/{path}")).status == 404
        setup = (await (await http.get("/console/setup.json")).json())["map"]
        assert (setup["missingPackages"], "OpenStreetMap contributors" in setup["attribution"]) == ([], True)

        monkeypatch.setattr(vendor_files, "FOLDER", tmp_path)
        setup = (await (await http.get("/console/setup.json")).json())["map"]
        assert setup["missingPackages"] == [
            package.name for package in PACKAGES if "/vendor/" in package.folder
        ]
        assert [(await http.get(path)).status for path in ("/", script)] == [200, 404]


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("https://{s}.tiles.example/{z}/{x}/{y}.png", "subdomains"),
        ("https://tiles.example; script-src */{z}/{x}/{y}", "must start with"),
        ("https://tiles.example/{z}/{x}.png", "lacks {y}"),
        ("https://tiles.example/{z}/{x}/{y}{r}.png", "no placeholder but"),
    ],
)
def test_a_tile_url_that_the_map_cannot_use_is_refused(url, message):
    with pytest.raises(ValueError, match=message):
        Settings(map_tiles=url)
