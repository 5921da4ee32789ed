"""Runs SeaweedFS from conda-forge, as a local S3-compatible server for Barograph's archive of requests."""

import json
from pathlib import Path

from .packages import conda_program
from .recipe import HOST, Instance, Launch, Recipe, probe

VERSION = "4.18"
BUCKET = ACCESS_KEY = "barograph"
SECRET_KEY = "for-development"
# Each of SeaweedFS's four components has an HTTP port and a gRPC port. Clients use the first port.
PORT_OPTIONS = [
    f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")
]


def install() -> Path:
    """Returns the path of SeaweedFS's program, which is downloaded first if it is missing."""
    return conda_program("weed", "seaweedfs", VERSION)


def prepare(instance: Instance) -> Launch:
    credentials = [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}]
    # The bucket is created by the first upload from an identity with the Admin action.
    identity = {"name": ACCESS_KEY, "credentials": credentials, "actions": ["Admin", "Read", "Write", "List"]}
    (instance.folder / "keys.json").write_text(json.dumps({"identities": [identity]}))
    (instance.folder / "data").mkdir(exist_ok=True)
    options = {
        "dir": instance.folder / "data",
        "ip": HOST,
        "ip.bind": HOST,
        **dict(zip(PORT_OPTIONS, instance.ports, strict=True)),
        "master.telemetry": "false",
        "master.volumeSizeLimitMB": 64,
        "volume.max": 20,
        "volume.minFreeSpace": 0,
        "volume.preStopSeconds": 0,
        "filer.localSocket": "filer.sock",
        "s3": "true",
        "s3.config": "keys.json",
        "s3.localSocket": "s3.sock",
        "s3.port.iceberg": 0,
    }
    return Launch([install(), "server", *(f"-{name}={value}" for name, value in options.items())])


def is_ready(instance: Instance) -> bool:
    return probe(instance.port, b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n").startswith(
        b"HTTP/1.1 200"
    )


S3 = Recipe(
    name="s3",
    variable="BAROGRAPH_ARCHIVE_S3_ENDPOINT",
    address="http://{host}:{port}",
    install=install,
    prepare=prepare,
    is_ready=is_ready,
    port_count=len(PORT_OPTIONS),
    more_settings={
        "BAROGRAPH_ARCHIVE_S3_URL": f"s3://{BUCKET}",
        "BAROGRAPH_ARCHIVE_S3_ACCESS_KEY": ACCESS_KEY,
        "BAROGRAPH_ARCHIVE_S3_SECRET_KEY": SECRET_KEY,
    },
    # This server is installed and started only if the command line names it.
    only_by_name=True,
)
