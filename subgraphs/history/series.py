"""Series: the values of one measurement over time."""

from collections.abc import Sequence

import strawberry

from core import work
from core.weather.columns import Columns
from core.weather.measurements import kind_of
from stores.history.summaries import Day, Hour
from subgraphs.shared.scalars import DateTime
from subgraphs.shared.sizes import about
from subgraphs.shared.weather import Units

POINT_WORK = 4


@strawberry.type
class SeriesPoint:
    time: DateTime = strawberry.field(
        description="The time of the reading, or the start of the hour, day, month or year."
    )
    value: float = strawberry.field(
        description="The mean of the readings in the step. For an amount such as rain it is their total, "
        "for a direction their vector mean, and for a counter the highest count."
    )
    min: float | None = strawberry.field(description="The lowest raw reading in the step, if known.")
    max: float | None = strawberry.field(description="The highest raw reading in the step, if known.")


@strawberry.type(description="The values of one measurement over time.")
class Series:
    name: str
    unit: str | None
    points: list[SeriesPoint] = strawberry.field(
        description="Oldest first. A step without a reading of this measurement has no point.",
        directives=[about(31 * 24)],
    )


async def of_readings(name: str, readings: Columns, units: Units) -> Series:
    kind, column = kind_of(name), readings.get(name)

    def point(entry: tuple[int, float]) -> SeriesPoint:
        value = units.convert(kind.quantity, entry[1])
        return SeriesPoint(time=DateTime(entry[0]), value=value, min=value, max=value)

    await work.checkpoint(len(readings) // 10)
    pairs = [] if column is None else zip(readings.times.tolist(), column.tolist(), strict=True)
    # A missing value is stored as NaN, which is not equal to itself.
    measured = [(time, value) for time, value in pairs if value == value]
    points = await work.mapped(point, measured, POINT_WORK * len(measured))
    return Series(name=name, unit=units.symbol(kind), points=points)


async def of_summaries(name: str, steps: Sequence[Hour | Day], units: Units) -> Series:
    kind = kind_of(name)

    def point(step: Hour | Day) -> SeriesPoint | None:
        if (value := step.summary.value(name)) is None:
            return None
        stats = step.summary.stats[name]
        low, high = units.convert(kind.quantity, stats.low), units.convert(kind.quantity, stats.high)
        return SeriesPoint(
            time=DateTime(step.start), value=units.convert(kind.quantity, value), min=low, max=high
        )

    await work.checkpoint(len(steps) // 10)
    measured = [step for step in steps if name in step.summary.stats]
    points = await work.mapped(point, measured, POINT_WORK * len(measured))
    return Series(name=name, unit=units.symbol(kind), points=[item for item in points if item])
