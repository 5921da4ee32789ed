"""Runs a local Elasticsearch. It uses Elastic's minimal build from Maven Central, which has the engine
without its optional modules.
"""

import shutil
from pathlib import Path

from .programs import QUICK_JVM, cached, java, maven, run
from .recipe import EXTRA, HOST, Instance, Launch, Recipe, probe

VERSION = "8.19.21"
ARTIFACT = f"org.elasticsearch.distribution.integ-test-zip:elasticsearch:{VERSION}:zip"
SETTINGS = """\
discovery.type: single-node
network.host: {host}
http.port: {instance.port}
transport.port: {instance.peer_port}
path.data: {instance.folder}/data
path.logs: {instance.folder}/logs
cluster.routing.allocation.disk.threshold_enabled: false
"""
HEALTH_REQUEST = b"GET /_cluster/health?wait_for_status=yellow&timeout=1s HTTP/1.1\r\nHost: localhost\r\n\r\n"


def download(scratch: Path) -> Path:
    run(
        [maven(), "-B", "-q", "dependency:copy", "-DoutputDirectory=.", f"-Dartifact={ARTIFACT}"], cwd=scratch
    )
    shutil.unpack_archive(next(scratch.glob("*.zip")), scratch)
    home = scratch / f"elasticsearch-{VERSION}"
    for program in (home / "bin").iterdir():
        program.chmod(0o755)
    return home


def install() -> Path:
    """Checks for Java, downloads Elasticsearch unless it is cached, and returns its home folder."""
    java()
    return cached(f"elasticsearch-{VERSION}", download)


def java_home() -> str:
    """Asks Java for its home directory, because the `java` on the PATH may be a shim."""
    properties = run([java(), "-XshowSettings:properties", "-version"])
    return properties.partition("java.home = ")[2].partition("\n")[0]


def prepare(instance: Instance) -> Launch:
    home, config, scratch = install(), instance.folder / "config", instance.folder / "tmp"
    for folder in (config, scratch):
        folder.mkdir(exist_ok=True)
        shutil.chown(folder, instance.folder.stat().st_uid)
    shutil.copy(home / "config" / "log4j2.properties", config)
    # The optional `EXTRA` subfolder holds additional files for this server. They are copied into place,
    # because Elasticsearch reads certificates and users only from its configuration folder, and plugins only
    # from its home folder.
    for entry in (instance.folder / EXTRA).glob("*"):
        if entry.name == "plugins":
            home = shutil.copytree(home, instance.folder / "home", dirs_exist_ok=True)
            shutil.copytree(entry, home / "plugins", dirs_exist_ok=True)
        else:
            shutil.copy(entry, config)
    # Extra settings, if there are any, replace the line that turns security off.
    security = instance.extra_settings() or "xpack.security.enabled: false\n"
    (config / "elasticsearch.yml").write_text(SETTINGS.format(host=HOST, instance=instance) + security)
    jvm = ["-Xms512m", "-Xmx512m", "-Djava.io.tmpdir=${ES_TMPDIR}", *QUICK_JVM]
    (config / "jvm.options").write_text("\n".join(jvm))
    return Launch(
        [home / "bin" / "elasticsearch"],
        {"ES_JAVA_HOME": java_home(), "ES_PATH_CONF": str(config), "ES_TMPDIR": str(scratch)},
    )


def is_ready(instance: Instance) -> bool:
    tls = "xpack.security.http.ssl.enabled: true" in instance.extra_settings()
    # With security on, the probe has no credentials, so a 401 also shows that the server is up.
    return probe(instance.port, HEALTH_REQUEST, tls).startswith((b"HTTP/1.1 200", b"HTTP/1.1 401"))


ELASTICSEARCH = Recipe(
    name="elasticsearch",
    variable="BAROGRAPH_ELASTICSEARCH_URL",
    address="http://{host}:{port}",
    install=install,
    prepare=prepare,
    is_ready=is_ready,
    needs_unprivileged_user=True,
)
