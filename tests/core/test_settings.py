import os
import subprocess
import sys

import pytest

from core.errors import BadInputError
from core.settings import Settings, load_settings
from core.settings.suggestions import closest_names


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("REDIS_URL", "redis://cache:port", "REDIS_URL: cannot read its host and port"),
        ("DATABASE_URL", "postgresql://ann:hunter/2@db/weather", "percent-encode"),
        ("ELASTICSEARCH_URL", "http://ann:hunter2@search", "ELASTICSEARCH_URL: give its host and its port"),
        ("ELASTICSEARCH_URL", "https://", "give its host and its port"),
        ("HISTORY_DATABASE_URL", "postgresql://replica/weather", "needs BAROGRAPH_DATABASE_URL"),
        ("KAFKA_CA_FILE", __file__, "needs BAROGRAPH_KAFKA_TLS"),
        ("KAFKA_CA_FILE", "absent.pem", "KAFKA_CA_FILE: Path does not point to a file"),
        ("KAFKA_USERNAME", "ann", "needs BAROGRAPH_KAFKA_SASL_MECHANISM"),
        ("KAFKA_SASL_MECHANISM", "PLAIN", "needs BAROGRAPH_KAFKA_USERNAME"),
        ("SUBGRAPH_TIMEOUT", "inf", "SUBGRAPH_TIMEOUT: .* finite"),
        ("DELIVERY_ALLOWED_NETWORKS", "office", "office is not an address or a network"),
    ],
)
def test_the_error_for_an_invalid_setting_names_it_and_omits_its_password(monkeypatch, name, value, message):
    monkeypatch.setenv(f"BAROGRAPH_{name}", value)

    with pytest.raises(BadInputError, match=message) as rejection:
        load_settings()
    assert "hunter" not in str(rejection.value)


@pytest.mark.parametrize(
    ("name", "url"),
    [
        ("database_url", "postgresql://ann:a%2Fb@one:5432,two:5433/weather?sslmode=require"),
        ("database_url", "postgresql:///weather?host=/run/postgresql"),
        ("redis_url", "unix:///run/redis.sock"),
        ("redis_url", "redis://[::1]:6379/0"),
        ("elasticsearch_url", "https://search.example.org"),
    ],
)
def test_the_usual_forms_of_a_server_url_are_accepted(monkeypatch, name, url):
    monkeypatch.setenv(f"BAROGRAPH_{name.upper()}", url)

    assert getattr(load_settings(), name) == url


def test_a_command_warns_about_each_unknown_variable_and_still_runs(tmp_path):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("BAROGRAPH_")}
    environment |= {
        "BAROGRAPH_DATA": str(tmp_path),
        "BAROGRAPH_FORECAST_ALERT_FROST": "2",
        "BAROGRAPH_KAFKA_PASWORD": "hunter2",
    }
    command = [sys.executable, "-m", "barograph", "keys", "list"]

    log = subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stderr

    assert (
        "BAROGRAPH_FORECAST_ALERT_FROST is not a setting and is ignored. "
        "Did you mean BAROGRAPH_FORECAST_ALERT_COLD?"
    ) in log
    assert "Did you mean BAROGRAPH_KAFKA_PASSWORD?" in log
    assert "hunter2" not in log


@pytest.mark.parametrize(
    ("unknown", "intended"),
    [
        ("FORECAST_ALERT_FROST", "FORECAST_ALERT_COLD"),
        ("FORECAST_ALERTS_GUSTS", "FORECAST_ALERT_GUST"),
        ("FORECAST_ALERT_HORIZON", "FORECAST_ALERT_HORIZON_HOURS"),
        ("ALERT_FORECAST_WIND", "FORECAST_ALERT_WIND"),
        ("FORECAST_ALERT__HEAT", "FORECAST_ALERT_HEAT"),
        ("LOGLEVEL", "LOG_LEVEL"),
        ("KAFKA_TSL", "KAFKA_TLS"),
        ("KAFKA_USER", "KAFKA_USERNAME"),
        ("DB_URL", "DATABASE_URL"),
        ("REDIS", "REDIS_URL"),
        ("BAROGRAPH_DATA", "DATA"),
        ("SUBGRAPH_URLS__REVIEWS", "SUBGRAPH_URL or BAROGRAPH_SUBGRAPH_URLS"),
        ("SUBGRAPH_TIMEOUT_REVIEWS", "SUBGRAPH_TIMEOUT or BAROGRAPH_SUBGRAPH_TIMEOUTS"),
    ],
)
def test_the_warning_for_an_unknown_variable_suggests_the_intended_one(
    monkeypatch, caplog, unknown, intended
):
    monkeypatch.setenv(f"BAROGRAPH_{unknown}", "2")

    load_settings()

    assert caplog.messages == [
        f"BAROGRAPH_{unknown} is not a setting and is ignored. Did you mean BAROGRAPH_{intended}?"
    ]


def test_every_setting_is_suggested_when_two_of_its_letters_are_swapped():
    names = {name.upper() for name in Settings.model_fields}
    for name in names:
        assert closest_names(name[0] + name[2] + name[1] + name[3:], names) == [name]


@pytest.mark.parametrize(
    ("unknown", "hint"),
    [
        ("FORECAST_ALERT_SNOW", "Related settings: BAROGRAPH_FORECAST_ALERT_COLD, "),
        ("LOG_FILE", "Related settings: BAROGRAPH_LOG_FORMAT, BAROGRAPH_LOG_LEVEL."),
        ("KAFKA_LINGER", "Related settings: BAROGRAPH_KAFKA, "),
        ("COLOUR", "docs/reference/settings.md"),
        ("", "docs/reference/settings.md"),
    ],
)
def test_no_setting_is_suggested_without_a_good_match(monkeypatch, caplog, unknown, hint):
    monkeypatch.setenv(f"BAROGRAPH_{unknown}", "2")

    load_settings()

    [warning] = caplog.messages
    assert hint in warning
    assert "Did you mean" not in warning


def test_known_variables_cause_no_warning_in_either_case(monkeypatch, caplog):
    monkeypatch.setenv("barograph_forecast_alert_cold", "2")
    monkeypatch.setenv("BAROGRAPH_TEST_SERVERS", "servers")

    assert load_settings().forecast_alert_cold == 2
    assert caplog.messages == []


def test_a_misspelled_variable_is_reported_when_it_makes_the_settings_invalid(monkeypatch, caplog):
    monkeypatch.setenv("BAROGRAPH_KAFKA_CA_FILE", __file__)
    monkeypatch.setenv("BAROGRAPH_KAFKA_SSL", "on")

    with pytest.raises(BadInputError, match="needs BAROGRAPH_KAFKA_TLS"):
        load_settings()
    assert "Did you mean BAROGRAPH_KAFKA_TLS?" in caplog.text


def test_logging_starts_before_the_warning_is_logged(monkeypatch, caplog):
    monkeypatch.setenv("BAROGRAPH_FORECAST_ALERT_FROST", "2")

    load_settings(start_logging=lambda _: caplog.clear())

    assert len(caplog.messages) == 1
