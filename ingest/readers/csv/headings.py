"""What a column's heading says: its name, and a unit, zone or date format beside it."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from core.weather.events import STANDARD_FIELDS

_UNIT_SPELLINGS = {
    "C": "c oc degc degreec degreesc gradc celsius degreescelsius",
    "F": "f of degf degreef degreesf fahrenheit degreesfahrenheit",
    "K": "k kelvin",
    "m/s": "ms ms1 mps msec",
    "km/h": "kmh kmh1 kph kmph kmhr",
    "mph": "mph mih",
    "kt": "kt kts kn knot knots",
    "hPa": "hpa mb mbar millibar millibars",
    "Pa": "pa",
    "kPa": "kpa",
    "inHg": "inhg",
    "mmHg": "mmhg",
    "mm": "mm",
    "in": "in inch inches",
    "%": "pct percent",
    "degrees": "deg degt degree degrees grad",
    "V": "v volt volts",
}
_UNIT_OF = {spelling: unit for unit, spellings in _UNIT_SPELLINGS.items() for spelling in spellings.split()}

_FIELD_SPELLINGS = {
    "temperature": "temperature temp temperatur lufttemperatur drybulbtemperature",
    "humidity": "humidity relativehumidity relhumidity hum rh luftfeuchte luftfeuchtigkeit",
    "pressure": "pressure sealevelpressure pressuresealevel pressuremsl mslpressure mslp slp baro barometer "
    "barometricpressure relativepressure luftdruck",
    "windSpeed": "windspeed wind speed windgeschwindigkeit",
    "windGust": "windgust windgusts gust gusts gustspeed windgustspeed",
    "windDirection": "winddirection winddir windrichtung",
    "precipitation": "precipitation precipitationamount precip rain rainfall niederschlag",
    "precipitationTotal": "precipitationtotal precipaccum totalrain raintotal",
    "uvIndex": "uvindex uvi uv",
    "batteryVoltage": "batteryvoltage",
}
_FIELD_OF = {spelling: field for field, text in _FIELD_SPELLINGS.items() for spelling in text.split()}
# Words that are ignored when a heading is matched to a measurement.
FILLER = frozenset({"air", "at", "average", "avg", "mean", "out", "outdoor", "outside", "2m", "10m"})

_BRACKETS = re.compile(r"[(\[]([^()\[\]]*)[)\]]")
_WORD = re.compile(r"[^\W_]+")


@dataclass(frozen=True)
class Heading:
    index: int
    text: str
    words: tuple[str, ...]
    """The words in lower case, without any text in brackets."""
    note: str
    """The text in the last pair of brackets, or in a row of units below. It may be a unit, a time zone or a
    date format.
    """

    @property
    def key(self) -> str:
        """The normalized name, such as `windspeed`, by which headings are compared."""
        return "".join(self.words)


def words_of(text: str) -> tuple[str, ...]:
    plain = unicodedata.normalize("NFKD", text).casefold()
    return tuple(_WORD.findall("".join(char for char in plain if not unicodedata.combining(char))))


@lru_cache(maxsize=4096)
def key_of(text: str) -> str:
    """Normalizes a name for comparison, so that `windSpeed`, `Wind speed` and `WIND_SPEED` are equal."""
    return "".join(words_of(text))


FIELDS = {key_of(name): name for name in STANDARD_FIELDS}


def without_brackets(text: str) -> str:
    return _BRACKETS.sub(" ", text)


def read_headings(cells: Sequence[str]) -> list[Heading]:
    headings = []
    for index, cell in enumerate(cells):
        text = " ".join(unicodedata.normalize("NFKC", cell).split())
        notes = _BRACKETS.findall(text)
        words = words_of(without_brackets(text))
        headings.append(Heading(index, text, words, notes[-1].strip() if notes else ""))
    while headings and not headings[-1].text:
        headings.pop()
    return headings


def unit_named(text: str) -> str | None:
    return {"%": "%", "°": "degrees"}.get(text.strip()) or _UNIT_OF.get(key_of(text))


def name_and_unit(heading: Heading) -> tuple[tuple[str, ...], str]:
    """Returns the words of the name, and the unit. The unit may be the note, or end the name as in
    `wind_speed_km_h`.
    """
    words = heading.words
    for length in (2, 1):
        if len(words) > length and (suffix := "".join(words[-length:])) in _UNIT_OF:
            name = words[:-length]
            return name[:-1] if name[-1] == "in" else name, heading.note or suffix
    return words, heading.note


def field_named(heading: Heading) -> str | None:
    """Returns the standard field that the heading names, or None."""
    name, unit = name_and_unit(heading)
    # In `Temp In`, the word `In` means indoors, not inches.
    if unit == "in" and name[0:1] in (("temp",), ("temperature",), ("hum",), ("humidity",)):
        return None
    return _FIELD_OF.get("".join(word for word in name if word not in FILLER))
