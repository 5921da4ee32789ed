"""The manual and the code have the same settings, commands, flags and workers."""

import re

import typer
from pydantic import TypeAdapter

from barograph.cli import app
from core.settings import Settings
from core.weather.measurements import CUSTOM, MEASUREMENT_KINDS
from tests.docs.pages import PAGES, ROOT, blocks, code_spans, table_rows
from workers import WORKERS

# These BAROGRAPH_* variables are read by the tests, and are not settings.
OTHER_VARIABLES = {"TEST_SERVERS", "TEST_BROWSER_TIMEOUT_MS"}
FLAG = r"(?<![\w-])--[a-z][a-z-]*"


def documented_settings():
    """Returns each setting's name, with its default as the page writes it."""
    return [
        (name.lower(), row[1])
        for row in table_rows("docs/reference/settings.md")
        if re.fullmatch(r"(`[A-Z0-9_]+`(, )?)+", row[0])
        for name in re.findall(r"\w+", row[0])
    ]


def flags_by_command(command=None, words=()):
    command = command or typer.main.get_command(app)
    if subcommands := getattr(command, "commands", None):
        return {
            path: flags
            for name, subcommand in subcommands.items()
            for path, flags in flags_by_command(subcommand, (*words, name)).items()
        }
    spellings = [parameter.secondary_opts or parameter.opts for parameter in command.params]
    return {" ".join(words): {flag for flags in spellings for flag in flags if flag.startswith("--")}}


def command_in(text, commands):
    return next((name for name in commands if f"{text} ".startswith(f"{name} ")), text)


def test_every_setting_has_one_row_and_every_row_a_setting():
    assert sorted(name for name, _ in documented_settings()) == sorted(Settings.model_fields)


def test_each_documented_default_matches_the_code():
    for name, written in documented_settings():
        field = Settings.model_fields[name]
        default = field.get_default(call_default_factory=True, validated_data={})
        if literal := re.fullmatch("`(.+)`", written):
            value = literal[1].split(",") if isinstance(default, list) else literal[1]
            assert TypeAdapter(field.annotation).validate_python(value) == default, name
        else:
            assert name == "data" or default in (None, "", [], {}), f"give the default of {name}"


def test_every_variable_that_a_page_names_is_a_setting():
    known = {name.upper() for name in Settings.model_fields} | OTHER_VARIABLES
    for page in PAGES:
        for name, wildcard in re.findall(r"BAROGRAPH_([A-Z0-9_]*)([*…]?)", (ROOT / page).read_text("utf-8")):
            is_prefix = wildcard or not name
            assert any(setting.startswith(name) for setting in known) if is_prefix else name in known, (
                page,
                name,
            )


def test_the_table_of_commands_has_every_command_and_flag_and_no_other():
    commands = flags_by_command()
    usages = [
        usage
        for row in table_rows("docs/reference/commands.md")
        for usage in re.findall("`(.+?)`", row[0])
        if not re.fullmatch(r"gateway|ingest|\w+:NAME", usage)
    ]
    assert {command_in(usage, commands): set(re.findall(FLAG, usage)) for usage in usages} == commands


def test_every_command_that_a_page_names_exists_with_its_flags():
    commands = flags_by_command()
    groups = {name.split()[0] for name in commands}
    for page in PAGES:
        scripts = [block.text.replace("\\\n", "") for block in blocks(page) if block.language == "sh"]
        for text in [*code_spans(page), *scripts]:
            for usage in re.findall(r"(?:^|[ (/])(?<!-n )barograph ([a-z][^\n|&#)]*)", text):
                name = command_in(usage, commands)
                assert name in commands or name in groups, (page, usage)
                assert set(re.findall(FLAG, usage)) <= {*commands.get(name, ()), "--help"}, (page, usage)


def test_the_architecture_lists_every_worker():
    listed = {
        row[0].strip("`") for row in table_rows("docs/architecture.md") if re.fullmatch("`[a-z-]+`", row[0])
    }
    assert listed == set(WORKERS)


def test_the_table_of_measurements_has_every_kind_with_its_unit_and_range():
    documented = {
        name: (row[1], row[2].replace(",", "").replace("−", "-"))
        for row in table_rows("docs/reference/measurements.md")
        if len(row) == 4
        for name in re.findall(r"`(\w+)(?:\.NAME)?`", row[0])
    }
    for name, kind in MEASUREMENT_KINDS.items():
        valid_range = (
            "Any finite number"
            if name == CUSTOM
            else f"{kind.low} {'or' if kind.is_flag else 'to'} {kind.high}"
        )
        assert documented.get(name) == (kind.unit or "", valid_range), name
