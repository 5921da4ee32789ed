"""Tests the alerting rules and the Grafana dashboard's queries in a real Prometheus, which scrapes a real
server and its canary (the synthetic monitor).
"""

import json
import re
import subprocess
from contextlib import contextmanager
from pathlib import Path

import aiohttp
import yaml

from barograph.admin.installation import open_installation
from core import clock
from stores import providers
from stores.search_index import drift
from tests.support.asgi_server import free_port
from tests.support.deployment import BAROGRAPH, Deployment
from tests.support.fixtures import eventually, seeded_embedded_settings
from tests.support.tools import tool

ROOT = Path(__file__).parents[2]
CONFIG, RULES = (ROOT / "deploy" / "prometheus" / name for name in ("prometheus.yml", "rules.yml"))
ALERTS = [rule for group in yaml.safe_load(RULES.read_text())["groups"] for rule in group["rules"]]
PANELS = json.loads((ROOT / "deploy" / "grafana" / "dashboard.json").read_text())["panels"]
CASES = Path(__file__).with_name("rules.test.yml")
DOCS_PAGE = ROOT / "docs" / "reference" / "monitoring.md"


def promtool(*arguments):
    result = subprocess.run([tool("promtool"), *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_promtool_accepts_the_settings_and_each_alert_fires_when_it_should():
    promtool("check", "config", CONFIG)
    promtool("test", "rules", CASES)
    cases = [
        check for case in yaml.safe_load(CASES.read_text())["tests"] for check in case["alert_rule_test"]
    ]
    assert {check["alertname"] for check in cases if check.get("exp_alerts")} == {
        check["alert"] for check in ALERTS
    }


def test_the_docs_have_a_runbook_entry_for_each_alert():
    assert set(re.findall(r"^\| `(Barograph\w+)`", DOCS_PAGE.read_text(), re.M)) == {
        a["alert"] for a in ALERTS
    }


def test_each_service_of_the_compose_file_is_scraped_on_its_port():
    services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
    ports = {name: re.search(r"port (\d+)", str(config.get("command"))) for name, config in services.items()}
    [job] = yaml.safe_load(CONFIG.read_text())["scrape_configs"]
    scraped = {name: config["port"] for config in job["dns_sd_configs"] for name in config["names"]}
    assert scraped == {name: int(port[1]) for name, port in ports.items() if port}


@contextmanager
def running(log, *command):
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            yield
        finally:
            process.kill()


def prometheus(folder, port, *scraped_ports):
    config = yaml.safe_load(CONFIG.read_text())
    config["global"] = {"scrape_interval": "1s"}
    config["rule_files"] = [str(RULES)]
    targets = [{"targets": [f"127.0.0.1:{scraped_port}" for scraped_port in scraped_ports]}]
    config["scrape_configs"] = [
        {"job_name": job["job_name"], "static_configs": targets} for job in config["scrape_configs"]
    ]
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    return running(
        folder / "prometheus.log",
        tool("prometheus"),
        f"--config.file={folder / 'prometheus.yml'}",
        f"--storage.tsdb.path={folder / 'series'}",
        f"--web.listen-address=127.0.0.1:{port}",
    )


def selectors_of(expression):
    """Yields a selector for each metric in the PromQL expression. A selector matches only if the metric has
    the labels that the expression groups by.
    """
    labels = {name for names in re.findall(r"(?:by|on) \((.*?)\)", expression) for name in names.split(", ")}
    for name, matchers in re.findall(r"\b((?:barograph|process)_\w+|up)\b(?:\{(.*?)\})?", expression):
        yield f"{name}{{{','.join(filter(None, [matchers, *(f'{label}!=``' for label in labels)]))}}}"


async def _record_past_activity(settings):
    """Records a search-index comparison and a provider crawl, so that their metrics are exported."""
    async with open_installation(settings) as connections:
        now, write = clock.now(), connections.database.write
        await write(drift.record, drift.Drift(now, 1, 0, 0))
        await write(providers.register, "metar", now)
        await write(providers.record_success, "metar", now, now, clear_error=True)


async def test_each_panel_has_data_and_each_rule_reads_what_is_exported(tmp_path, elasticsearch_url):
    settings = seeded_embedded_settings(tmp_path, elasticsearch_url=elasticsearch_url, namespace="monitored")
    await _record_past_activity(settings)
    queries = [target["expr"] for panel in PANELS for target in panel.get("targets", ())]
    pending = {query.replace("$__rate_interval", "1m") for query in queries}
    pending |= {
        selector
        for query in [*queries, *(rule["expr"] for rule in ALERTS)]
        for selector in selectors_of(query)
    }
    port, canary_port = free_port(), free_port()
    with Deployment(settings, tmp_path) as deployment:
        deployment.roles["gateway"] = ["gateway", "ingest", "worker:pipeline"]
        canary = [
            *BAROGRAPH,
            "canary",
            f"--url={deployment.url}",
            "--every=1",
            f"--metrics-port={canary_port}",
        ]
        with (
            prometheus(tmp_path, port, deployment.ports["gateway"], canary_port),
            running(tmp_path / "canary.log", *canary),
        ):
            deployment.start(arguments=["--workers", "2"])
            async with aiohttp.ClientSession(f"http://127.0.0.1:{port}") as session:

                async def all_have_data():
                    pending.difference_update(
                        [selector for selector in pending if await _result(session, selector)]
                    )
                    assert not pending, sorted(pending)
                    return True

                await eventually(all_have_data, 90)
        deployment.stop()


async def _result(session, query):
    try:
        async with session.get("/api/v1/query", params={"query": query}) as response:
            if response.status == 400:
                raise ValueError(f"{query}: {await response.text()}")
            return response.ok and (await response.json())["data"]["result"]
    except aiohttp.ClientConnectionError:
        return None
