"""The notice that `barograph serve --live` prints: whom the server will contact, and on which terms."""

from urllib.parse import urlsplit

from core.settings import Settings
from ingest.crawlers import met_norway, metar, nws, open_meteo, open_meteo_air


def provider_notice(settings: Settings) -> str:
    lines = ["Barograph will contact these providers, and send them the coordinates that clients ask about:"]
    for name, urls, terms in _providers(settings):
        # Only the host is shown, because a configured URL may contain a password.
        hosts = ", ".join(dict.fromkeys(urlsplit(str(url)).hostname or "" for url in urls))
        lines += [f"  {name} ({hosts})", f"    {terms}"]
    if "met-norway" not in settings.providers and "providers" not in settings.model_fields_set:
        lines.append(
            "To add MET Norway as a fallback, set BAROGRAPH_PROVIDER_CONTACT to your email address or site, "
            "which its terms require."
        )
    return "\n".join(lines)


def _providers(settings: Settings) -> list[tuple[str, list[object], str]]:
    """Returns the name, URLs and terms of each configured provider."""
    use = "Your subscription applies" if open_meteo.api_key(settings) else "Free for non-commercial use"
    by_name: dict[str, tuple[str, list[object], str]] = {
        "open-meteo": (
            "Open-Meteo, for forecasts and air quality",
            [open_meteo.url(settings), open_meteo_air.url(settings)],
            f"{use}. Credit it under CC BY 4.0. https://open-meteo.com/en/terms",
        ),
        "met-norway": (
            "MET Norway, for forecasts",
            [settings.met_norway_url or met_norway.URL],
            "Free. Credit it under CC BY 4.0. https://api.met.no/doc/TermsOfService",
        ),
        "metar": (
            "NOAA's Aviation Weather Center, for airport reports",
            [settings.metar_url or metar.URL],
            "Free, and in the public domain. https://aviationweather.gov/data/api/",
        ),
        "nws": (
            "The US National Weather Service, for official warnings",
            [settings.nws_url or nws.URL],
            "Free, and in the public domain. https://www.weather.gov/documentation/services-web-api",
        ),
        "cap": (
            "Your CAP feeds, for official warnings",
            list(settings.cap_feeds),
            "Each issuer's terms apply.",
        ),
    }
    return [by_name[name] for name in settings.providers]
