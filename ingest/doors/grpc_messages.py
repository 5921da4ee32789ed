"""The messages of `schema/telemetry.proto`.

They are built from its descriptor, which unlike generated code suits every version of protobuf.
"""

from importlib.resources import files
from sys import intern
from typing import Any

import numpy as np
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessages
from google.protobuf.unknown_fields import UnknownFieldSet

from core.clock import Millis
from core.weather.batches import LEAST_READINGS
from core.weather.columns import Columns
from core.weather.events import Condition, Measurements
from core.weather.validation import Fault
from ingest.intake import RefusedBodyError, check_count, checked_reports
from ingest.reports import Report, Reports, valid_columns

# The message classes are built from the descriptor because, unlike generated code, it works with every
# version of protobuf.
DESCRIPTOR = FileDescriptorSet.FromString((files("schema") / "telemetry.binpb").read_bytes())
_MESSAGES = GetMessages(DESCRIPTOR.file)
Batch: Any = _MESSAGES["barograph.v1.Batch"]
Receipt: Any = _MESSAGES["barograph.v1.Receipt"]
# The names are cached because a field descriptor creates a new string each time that its name is read.
_FIELD_NAMES = {field: intern(field.name) for field in _MESSAGES["barograph.v1.Reading"].DESCRIPTOR.fields}
CONDITIONS = {
    value.number: Condition(value.name.removeprefix("CONDITION_"))
    for value in Batch.DESCRIPTOR.file.enum_types_by_name["Condition"].values
    if value.number
}


def read_batch(message: bytes, received_at: Millis) -> tuple[Reports, str]:
    """Parses and validates a `Batch`, and returns its readings and its idempotency key."""
    try:
        batch = Batch.FromString(message)
    except DecodeError:
        raise RefusedBodyError(400, "The message is not a Batch of telemetry.proto.") from None
    check_count(len(batch.readings))
    parsed = [_parse_reading(reading) for reading in batch.readings]
    reports = _valid_columns(parsed, received_at) or checked_reports(
        parsed, lambda item: item, received_at, one_of_many=len(parsed) > 1
    )
    return reports, batch.idempotency_key


def _valid_columns(parsed: list[Report | Fault], received_at: Millis) -> Columns | None:
    """Fast path for a large batch. Returns None if the readings must be validated one by one."""
    # A protobuf Timestamp can hold times that do not fit in an int64 column.
    timed = [
        report
        for report in parsed
        if isinstance(report, Report) and report.time is not None and abs(report.time) < 2**63
    ]
    if not LEAST_READINGS <= len(timed) == len(parsed):
        return None
    times, values = zip(*timed, strict=True)
    return valid_columns(np.array(times, np.int64), values, received_at)


def _parse_reading(reading: Any) -> Report | Fault:
    if len(unknown := UnknownFieldSet(reading)):
        return Fault(None, f"field {unknown[0].field_number} is not as in this server's telemetry.proto")
    values = {_FIELD_NAMES[field]: value for field, value in reading.ListFields()}
    if condition := values.get("condition"):
        if condition not in CONDITIONS:
            return Fault("condition", f"condition {condition} is not in this server's telemetry.proto")
        values["condition"] = CONDITIONS[condition]
    if "sensors" in values:
        values["sensors"] = dict(values["sensors"])
    time = values.pop("time", None)
    return Report(None if time is None else time.seconds * 1000 + time.nanos // 10**6, Measurements(**values))
