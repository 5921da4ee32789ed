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

DESCRIPTOR = FileDescriptorSet.FromString((files("schema") / "telemetry.binpb").read_bytes())
_MESSAGES = GetMessages(DESCRIPTOR.file)
Batch: Any = _MESSAGES["barograph.v1.Batch"]
Receipt: Any = _MESSAGES["barograph.v1.Receipt"]
# A descriptor makes a new string each time that it is asked for its name.
_NAMES = {field: intern(field.name) for field in _MESSAGES["barograph.v1.Reading"].DESCRIPTOR.fields}
CONDITIONS = {
    value.number: Condition(value.name.removeprefix("CONDITION_"))
    for value in Batch.DESCRIPTOR.file.enum_types_by_name["Condition"].values
    if value.number
}


def read_batch(message: bytes, received_at: Millis) -> tuple[Reports, str]:
    """The readings and the idempotency key."""
    try:
        batch = Batch.FromString(message)
    except DecodeError:
        raise RefusedBodyError(400, "The message is not a Batch of telemetry.proto.") from None
    check_count(len(batch.readings))
    sent = [_read(reading) for reading in batch.readings]
    reports = _valid_columns(sent, received_at) or checked_reports(
        sent, lambda item: item, received_at, one_of_many=len(sent) > 1
    )
    return reports, batch.idempotency_key


def _valid_columns(sent: list[Report | Fault], received_at: Millis) -> Columns | None:
    # A Timestamp may hold more than a column does.
    timed = [
        one for one in sent if isinstance(one, Report) and one.time is not None and abs(one.time) < 2**63
    ]
    if not LEAST_READINGS <= len(timed) == len(sent):
        return None
    times, values = zip(*timed, strict=True)
    return valid_columns(np.array(times, np.int64), values, received_at)


def _read(reading: Any) -> Report | Fault:
    if len(unknown := UnknownFieldSet(reading)):
        return Fault(None, f"field {unknown[0].field_number} is not as in this server's telemetry.proto")
    values = {_NAMES[field]: value for field, value in reading.ListFields()}
    if condition := values.get("condition"):
        if condition not in CONDITIONS:
            return Fault("condition", f"condition {condition} is not in this server's telemetry.proto")
        values["condition"] = CONDITIONS[condition]
    if "sensors" in values:
        values["sensors"] = dict(values["sensors"])
    time = values.pop("time", None)
    return Report(None if time is None else time.seconds * 1000 + time.nanos // 10**6, Measurements(**values))
