"""The units in which a file may give each kind of measurement."""

from core.weather.events import CONDITION, CONDITIONS, STANDARD_FIELDS
from core.weather.measurements import Kind, kind_of
from core.weather.units import UNITS, Quantity, Unit
from ingest.readers.csv.headings import key_of, unit_named

_RARE_UNITS = {"kPa": Unit(Quantity.PRESSURE, 10), "mmHg": Unit(Quantity.PRESSURE, 1.333224)}
# Only sensors may use these units. Snow depth and visibility are often given in them.
_SENSOR_UNITS = {
    Quantity.LENGTH: {"cm": Unit(Quantity.LENGTH, 10), "m": Unit(Quantity.LENGTH, 1000)},
    Quantity.DISTANCE: {"m": Unit(Quantity.DISTANCE, 0.001)},
}
_UNIT_ALIASES = {
    "mmhr": "mmh",
    "inhr": "inh",
    "mile": "mi",
    "miles": "mi",
    "ugm3": key_of("µg/m³"),
    **dict.fromkeys(("meter", "meters", "metre", "metres"), "m"),
}
_CONDITION = Kind(CONDITION, "Condition", None, 0, len(CONDITIONS) - 1)


def column_kind(name: str) -> Kind:
    """Returns the kind of a measurement. `condition` is not a registered kind, so it is treated as one
    without a unit.
    """
    return _CONDITION if name == CONDITION else kind_of(name)


def units_of(kind: Kind) -> list[str]:
    """Returns the units that error messages suggest for this kind. The first is the stored unit."""
    return [name for name in conversions(kind) if name not in _RARE_UNITS] or [kind.unit or ""]


def conversions(kind: Kind) -> dict[str, Unit]:
    if kind.quantity is None:
        return {}
    units = {name: unit for name, unit in (UNITS | _RARE_UNITS).items() if unit.quantity is kind.quantity}
    return units if kind.name in STANDARD_FIELDS else units | _SENSOR_UNITS.get(kind.quantity, {})


def unit_for(kind: Kind, text: str) -> str | None:
    """Returns the unit that the text names, or None if that is not a unit for this kind."""
    named, key = unit_named(text), key_of(text)
    if kind.quantity is Quantity.PRESSURE and named == "in":
        return "inHg"
    key = _UNIT_ALIASES.get(key, key)
    units = list(conversions(kind)) or units_of(kind)
    return next((unit for unit in units if unit == named or (key and key == key_of(unit))), None)
