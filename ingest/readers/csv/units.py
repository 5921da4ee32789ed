"""The units in which a file may give each kind of measurement."""

from core.weather.events import CONDITION, CONDITIONS, STANDARD_FIELDS
from core.weather.measurements import Kind, kind_of
from core.weather.units import UNITS, Quantity, Unit
from ingest.readers.csv.headings import key_of, unit_named

_RARE_UNITS = {"kPa": Unit(Quantity.PRESSURE, 10), "mmHg": Unit(Quantity.PRESSURE, 1.333224)}
# Snow depth and visibility are often given in these.
_SENSOR_UNITS = {
    Quantity.LENGTH: {"cm": Unit(Quantity.LENGTH, 10), "m": Unit(Quantity.LENGTH, 1000)},
    Quantity.DISTANCE: {"m": Unit(Quantity.DISTANCE, 0.001)},
}
_OTHER_SPELLINGS = {
    "mmhr": "mmh",
    "inhr": "inh",
    "mile": "mi",
    "miles": "mi",
    "ugm3": key_of("µg/m³"),
    **dict.fromkeys(("meter", "meters", "metre", "metres"), "m"),
}
_CONDITION = Kind(CONDITION, "Condition", None, 0, len(CONDITIONS) - 1)


def column_kind(name: str) -> Kind:
    """The condition is not in the registry. It is read like a measurement with no unit."""
    return _CONDITION if name == CONDITION else kind_of(name)


def units_of(kind: Kind) -> list[str]:
    """The units that messages offer. The first is the one that is stored."""
    return [name for name in conversions(kind) if name not in _RARE_UNITS] or [kind.unit or ""]


def conversions(kind: Kind) -> dict[str, Unit]:
    if kind.quantity is None:
        return {}
    units = {name: unit for name, unit in (UNITS | _RARE_UNITS).items() if unit.quantity is kind.quantity}
    return units if kind.name in STANDARD_FIELDS else units | _SENSOR_UNITS.get(kind.quantity, {})


def unit_for(kind: Kind, text: str) -> str | None:
    """The unit that the text names, if this kind can be measured in it."""
    named, key = unit_named(text), key_of(text)
    if kind.quantity is Quantity.PRESSURE and named == "in":
        return "inHg"
    key = _OTHER_SPELLINGS.get(key, key)
    units = list(conversions(kind)) or units_of(kind)
    return next((unit for unit in units if unit == named or (key and key == key_of(unit))), None)
