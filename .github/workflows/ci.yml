name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      # The runner's image already has conda and Chromium, which the script needs.
      # sudo lets the script install packages with apt. --preserve-env keeps GITHUB_ACTIONS set, which makes
      # the checks report their findings as annotations.
      - run: sudo --preserve-env --set-home env "PATH=$PATH" .ci/run
