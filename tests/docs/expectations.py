"""Lists the manual's examples that a test cannot run, and the output that the others must produce."""

# For each page, the first words of each block that is not run, and the reason.
NOT_RUN = {
    "README.md": {
        "uv tool install": "It installs a program outside the test's folder.",
        "barograph serve --live": "The demo uses the same port. A guide runs this too.",
        "scripts/test": "It would run this test again.",
    },
    "docs/guides/getting-started.md": {"uv tool install": "It installs a program outside the test's folder."},
    "docs/guides/get-a-frost-alert.md": {
        "NTFY=": "It would send the alert to ntfy.sh. tests/workers/deliveries sends one to a local stand-in."
    },
    "docs/guides/back-up-and-restore.md": dict.fromkeys(
        ["pg_dump", "pg_restore"], "test_cluster_backup.py runs it on Postgres."
    ),
    "docs/guides/deploy-a-cluster.md": {
        **dict.fromkeys(
            [
                "docker compose up",
                "docker compose exec gateway barograph status",
                "docker compose exec gateway barograph station",
                "docker compose --profile",
            ],
            "It needs a Docker engine. tests/deploy runs the compose file's commands as processes.",
        ),
        "weather.example.org {": "It needs a public host name for its certificate.",
    },
    "docs/reference/alert-delivery.md": {
        "const subscription": "It needs a browser's push service, on the internet."
    },
    "docs/reference/auth.md": {"export BAROGRAPH_PUBLIC_URL": "It needs the reader's OpenID provider."},
    "docs/reference/console.md": {"export function": "It is a part of the console's own source."},
    "docs/reference/deploying.md": {
        "docker build": "It needs a Docker engine, a registry and a Kubernetes cluster."
    },
    "docs/reference/providers.md": {"export BAROGRAPH_PROVIDERS": "It crawls the internet."},
    "docs/internals/development.md": {
        "sudo apt-get": "It needs root, and starts the default set of servers.",
        "def test_a_restart": "It is a sample test. tests/test_servers.py covers restarting the servers.",
        "scripts/servers start --state": "It would run this test again.",
    },
    "docs/performance.md": {
        "scripts/bench": "It needs an idle machine for many minutes, and rewrites the page."
    },
}

# For each page, commands to run after its examples, to check a claim that the page makes in prose.
EXTRA_COMMANDS = {
    # The webhook receiver rejects a forged signature.
    "docs/guides/get-alerts.md": """curl localhost:4001 -d '{"type": "forged"}' -H 'webhook-id: 1' \\
        -H "webhook-timestamp: $(date +%s)" -H 'webhook-signature: v1,AAAA'
    """,
    # On a busy machine, the alert can take longer than the page waits.
    "docs/guides/get-a-frost-alert.md": """until curl localhost:4000/graphql \\
        --json '{"query": "{ alertHistory { nodes { headline } } }"}' \\
        -H "Authorization: Bearer $TOKEN" | grep Frost; do sleep 0.2; done
    """,
    # A location's other fields still work after the reader's subgraph has stopped.
    "docs/guides/add-a-subgraph.md": """kill %1; wait %1
        curl localhost:4000/graphql --json '{"query": "{ location(id: 2643743) { name mapUrl } }"}'
    """,
}

# For each page, patterns that must appear in its commands' output or its GraphQL results.
EXPECTED_OUTPUT = {
    "README.md": ['"name": "Miami"'],
    "docs/guides/getting-started.md": ['"name": "Miami"'],
    "docs/guides/get-weather-anywhere.md": [
        '"name": "Paris", "forecastStatus": "FRESH"',
        "geo:44.43,-110.59",
    ],
    "docs/guides/connect-a-station.md": ['"reportEvery": ?60', '"temperature": 4.2'],
    "docs/guides/import-history.md": ['"date": "2026-03-01", "high": 7.0, "low": 5.0'],
    "docs/guides/get-alerts.md": [
        r'event: next\n(.+\n)?data: .*"change":"RAISED"',
        "alert.raised PRESSURE_DROP",
        "returned error: 401",
    ],
    "docs/guides/get-a-frost-alert.md": ['"margin":1.8', "Frost.* 28.4 °F"],
    "docs/guides/give-a-partner-access.md": ["London Heathrow", '"temperature":11.5', r"acme\s+revoked"],
    "docs/guides/check-schema-changes.md": ["breaking: .*Book.isbn", "operation: Shelf", "exit status 1"],
    "docs/guides/add-a-subgraph.md": [
        r'"name": "Bergen", "timeZone": "Europe/Oslo", "mapUrl": ".*#map=10/60\.\d+/5\.\d+"',
        '{"name":"London","mapUrl":null}',
    ],
    "docs/guides/back-up-and-restore.md": ["EGLL"],
    "docs/reference/auth.md": ['"id":"user:ann"'],
    "docs/reference/commands.md": ["London Heathrow"],
    "docs/reference/federation.md": ['"nextHighTide":"06:12"'],
    "docs/reference/operations.md": ['"status": ?"ready"'],
    "docs/reference/locations.md": ['"name": "Portland", "region": "Oregon"', '"name": "Suva"'],
}
