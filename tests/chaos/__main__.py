"""The command line of the full chaos suite, which `scripts/chaos` runs. It runs each case (one failure of a
cluster under load) and prints a table of results.
"""

import argparse
import asyncio
import logging
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from tests.chaos.api import HISTORY_HANG_SECONDS
from tests.chaos.cases import CASES
from tests.chaos.disaster_trial import trial_for
from tests.chaos.environment import CASES_PER_CLUSTER, running_environment
from tests.chaos.trial import Timing
from tests.support.servers import private_servers

# A station's readings from six outages of this many seconds must still fit in one query.
LONGEST_OUTAGE = 600
ROW = "{:<32} {:>12} {:>8} {:>16} {:>19}"


def parse_arguments():
    parser = argparse.ArgumentParser(
        prog="scripts/chaos",
        description="Fail each component of a cluster under load. See docs/internals/chaos-suite.md.",
    )
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"all by default: {', '.join(CASES)}")
    parser.add_argument("--verbose", action="store_true", help="name what failed or waited in each outage")
    parser.add_argument(
        "--busy", action="store_true", help="allow more time, because other work shares the machine"
    )
    parser.add_argument(
        "--seconds",
        type=int,
        default=HISTORY_HANG_SECONDS + 5,
        help=f"how long a server stays down: %(default)s by default, at most {LONGEST_OUTAGE}",
    )
    arguments = parser.parse_args()
    if not 1 <= arguments.seconds <= LONGEST_OUTAGE:
        parser.error(f"--seconds takes 1 to {LONGEST_OUTAGE}")
    if unknown := [name for name in arguments.cases if name not in CASES]:
        parser.error(f"there is no case {unknown[0]!r}; the cases are {', '.join(CASES)}")
    return arguments


async def run(arguments, cases, servers, folder):
    """Runs the cases on one cluster, and returns whether all passed. It stops early if the cluster does not
    recover.
    """
    timing = Timing(arguments.seconds, process_seconds=3, is_busy=arguments.busy)
    passed = True
    async with running_environment(cases, servers, folder) as environment:
        print(
            ROW.format("case", "acknowledged", "refused", "slowest request", "seconds to recover"), flush=True
        )
        for case in cases:
            outcome = await trial_for(environment, case, timing).run()
            recovery = "never" if outcome.recovery is None else f"{outcome.recovery:.1f}"
            print(
                ROW.format(
                    case.name, outcome.acknowledged, outcome.rejected, f"{outcome.slowest:.1f} s", recovery
                )
            )
            if outcome.reported is not None:
                print(f"    status named the cause after {outcome.reported:.1f} s")
            if outcome.loss_reported is not None:
                print(f"    status reported the loss {outcome.loss_reported:.1f} s after Kafka's return")
            if arguments.verbose:
                print(f"    failed or waited: {', '.join(sorted(outcome.affected)) or 'nothing'}")
            print("".join(f"    FAULT: {problem}\n" for problem in outcome.problems), end="", flush=True)
            passed = passed and not outcome.problems
            if outcome.recovery is None:
                return False
    return passed


def main():
    arguments = parse_arguments()
    folder = Path(tempfile.mkdtemp(prefix="barograph-chaos-"))
    logging.basicConfig(filename=folder / "suite.log")
    print(f"Starting a cluster. Its logs are in {folder}, and stay there if a case fails.", file=sys.stderr)
    cases = [CASES[name] for name in dict.fromkeys(arguments.cases or CASES)]
    passed = True
    try:
        for first in range(0, len(cases), CASES_PER_CLUSTER):
            group, logs = cases[first : first + CASES_PER_CLUSTER], folder / cases[first].name
            logs.mkdir()
            with private_servers() as servers:
                passed &= asyncio.run(run(arguments, group, servers, logs))
    except (pytest.skip.Exception, pytest.fail.Exception) as missing_server:
        sys.exit(missing_server.msg)
    if not passed:
        sys.exit(1)
    shutil.rmtree(folder)


main()
