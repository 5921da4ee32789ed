"""Drives rules through the real pipeline and workers' functions, one step at a time and at chosen times."""

from itertools import count

from core.clock import DAY, HOUR, MINUTE
from core.database import rows
from core.events.changes import CHANGES
from core.weather.alerts import Severity
from core.weather.events import Measurements, new_reading
from core.weather.forecasts import Step, new_forecast
from core.weather.providers import OPEN_METEO
from core.weather.rules.criteria import checked_criterion
from core.weather.rules.records import Rule
from core.weather.topics import READINGS, WEATHER
from stores import locations
from stores.alerts import events, rules
from stores.alerts.rule_reviews import Review
from stores.stations import registry, uptime
from workers import alerts, current, forecasts, pipeline
from workers.rules import reviews
from workers.runtime.task_types import SqlConsumer

START = 20_000 * DAY
# The orchard is 5.6 km from the town, and the hill 16.7 km. Each has a station of the same name.
LATITUDES = {"town": 0, "orchard": 0.05, "hill": 0.15}


def reading(minute, source="orchard", *, at=None, received=None, **values):
    time, received_at = (
        START + round(m * MINUTE) for m in (minute, minute if received is None else received)
    )
    values = {name.replace("__", "."): value for name, value in values.items()}
    return new_reading(source, at or source, time, Measurements.from_names(values), received_at)


def forecast(minute, source=OPEN_METEO, at="town", **by_hour):
    """Returns four days at a dry 10 °C, except for the values in `by_hour`, as in `temperature={5: -2}`."""
    mild = {"temperature": 10.0, "precipitation": 0.0}
    steps = [
        Step(
            START + hour * HOUR,
            0,
            60,
            **mild | {name: hours[hour] for name, hours in by_hour.items() if hour in hours},
        )
        for hour in range(96)
    ]
    return new_forecast(source, at, START + minute * MINUTE, steps, [], START + minute * MINUTE)


def add_places(connection):
    kind = locations.LocationKind.SITE
    places = [
        locations.Location(id, id.title(), kind, None, None, north, 0, "UTC")
        for id, north in LATITUDES.items()
    ]
    locations.add(connection, places)
    for code in ("orchard", "hill"):
        registry.add_station(connection, code, None, code, registry.new_key(), None)


def decoded(topic, messages):
    return topic.events_of(message for message in messages if message.topic == topic.name)


class Farm:
    """Each method returns the rules' alert events that it caused, as `CHANGE-OR-REASON MINUTE`."""

    def __init__(self, connections):
        self.connections, self.write, self.read = (
            connections,
            connections.database.write,
            connections.database.read,
        )
        self.now, self.cursor, self.last, self._ids = START, 0, None, count()
        consumers = [task for task in alerts.tasks(connections) if isinstance(task, SqlConsumer)]
        self.consumers = {consumer.topic.name: consumer for consumer in consumers}

    async def add_rule(self, measurement, *, station="orchard", at=None, user="ann", **arguments):
        criterion, location = checked_criterion(measurement, **arguments), at or station
        station = None if at else station
        id = str(next(self._ids))
        self.rule = Rule(
            id, user, "Mine", Severity.MODERATE, criterion, location, station, location.title(), "UTC", 0
        )
        return await self.change(self.rule, lambda review: review.start(self.rule))

    async def change(self, rule, change):
        def write(connection):
            rules.lock(connection)
            review = Review(connection, self.connections.settings, self.now, [rule])
            change(review)
            review.save()

        await self.write(write)
        return await self.events()

    async def store(self, *sent):
        """Runs only the pipeline, and returns the events that the other workers have yet to consume."""
        self.now = max(self.now, *(event.received_at for event in sent))
        return decoded(
            WEATHER, await self.write(lambda c: pipeline.process_batch(READINGS, WEATHER, c, list(sent)))
        )

    async def consume(self, stored, topic=WEATHER):
        def write(connection):
            self.consumers[topic.name].apply(connection, stored)
            messages = [*current.apply(connection, stored), *forecasts.apply(connection, stored)]
            self.consumers[CHANGES.name].apply(connection, decoded(CHANGES, messages))

        await self.write(write)
        return await self.events()

    async def send(self, *sent):
        return await self.consume(await self.store(*sent))

    async def series(self, measurement, values, *, first=0, every=1, source="orchard"):
        return await self.send(
            *(
                reading(first + index * every, source, **{measurement: value})
                for index, value in enumerate(values)
            )
        )

    async def at(self, minute, up_since=0):
        """Runs the periodic job, with Barograph running since the minute `up_since`."""
        self.now = START + minute * MINUTE
        await self.write(rows.put, uptime.uptime, [("silence", START + up_since * MINUTE, self.now)])
        await reviews.review_due(self.connections, self.now)
        return await self.events()

    async def events(self):
        page = await self.read(events.page, self.cursor, 10_000)
        self.cursor, own = page.end, [event for event in page.events if event.alert.owner]
        self.last = own[-1].alert if own else self.last
        return [
            f"{event.alert.end_reason or event.change} {(event.alert.updated_at - START) / MINUTE:g}"
            for event in own
        ]
