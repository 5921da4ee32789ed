"""The command `barograph dead-letters`, which lists, shows, replays or discards dead letters.

A dead letter is an event that a consumer failed to handle. It is stored in SQL so that it does not block the
events behind it.
"""

import sys
from collections.abc import AsyncIterator
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from barograph.cli.common import print_table, with_connections
from core import clock
from core.errors import BadInputError, BarographError

if TYPE_CHECKING:
    from core.connections import Connections
    from stores.bookkeeping.dead_letters import DeadLetter, DeadLetterFilter

PAGE_SIZE = 1000


def dead_letters(
    ids: Annotated[
        list[int] | None,
        typer.Option("--id", min=1, max=2**63 - 1, help="Only the dead letter with this id. Repeatable."),
    ] = None,
    consumer: Annotated[str | None, typer.Option(help="Only this consumer's dead letters.")] = None,
    show: Annotated[bool, typer.Option("--show", help="Print each original message.")] = False,
    replay: Annotated[
        bool, typer.Option("--replay", help="Retry each with the consumer that failed on it.")
    ] = False,
    discard: Annotated[bool, typer.Option("--discard", help="Delete them permanently.")] = False,
) -> None:
    """List the events that a worker could not handle. They can also be replayed or discarded."""
    from stores.bookkeeping.dead_letters import DeadLetterFilter

    if show + replay + discard > 1:
        raise BadInputError("choose one of --show, --replay and --discard")
    if discard and not ids and consumer is None:
        raise BadInputError("choose the dead letters to discard with --id or --consumer")
    action = _show if show else _replay if replay else _discard if discard else _list

    async def run_action(connections: "Connections", selection: DeadLetterFilter) -> None:
        existing_ids = (
            {letter.id async for page in _pages(connections, selection) for letter in page} if ids else set()
        )
        if unknown_ids := sorted({*selection.ids} - existing_ids):
            consumer_suffix = f" of {consumer}" if consumer else ""
            raise BadInputError(
                f"there is no dead letter {unknown_ids[0]}{consumer_suffix}; "
                "`barograph dead-letters` lists them"
            )
        await action(connections, selection)

    with_connections(partial(run_action, selection=DeadLetterFilter(ids or (), consumer)))


async def _list(connections: "Connections", selection: "DeadLetterFilter") -> None:
    heading = [("ID", "FAILED", "CONSUMER", "TOPIC", "KEY", "REASON")]
    async for page in _pages(connections, selection):
        rows = [(str(id), clock.rfc3339(failed_at), *rest) for id, failed_at, *rest in page]
        print_table([*heading, *rows])
        heading = []
    # The heading is still there only if no page was printed.
    if heading:
        print("There are no dead letters" + (f" of {selection.consumer}." if selection.consumer else "."))


async def _show(connections: "Connections", selection: "DeadLetterFilter") -> None:
    from stores.bookkeeping.dead_letters import message

    async for page in _pages(connections, selection):
        for letter in page:
            if original := await connections.database.read(message, letter.id):
                print_table([[original.value.decode(errors="backslashreplace")]])


async def _replay(connections: "Connections", selection: "DeadLetterFilter") -> None:
    from workers.runtime.poison_messages import PoisonMessageHandler
    from workers.runtime.registry import all_consumers

    consumers = {(consumer.name, consumer.topic.name): consumer for consumer in all_consumers(connections)}
    handled = failed = 0
    async for page in _pages(connections, selection):
        for letter in page:
            consumer = consumers.get((letter.consumer, letter.topic))
            if consumer is None:
                print(
                    f"letter {letter.id}: the consumer {letter.consumer} does not run with these settings",
                    file=sys.stderr,
                )
            if consumer and await PoisonMessageHandler(
                connections.database, connections.log, consumer
            ).replay(letter.id):
                handled += 1
            else:
                failed += 1
    print(f"Replayed {handled:,} of {handled + failed:,}.")
    if failed:
        raise BarographError(f"{failed:,} could not be replayed and were kept; see `barograph dead-letters`")


async def _discard(connections: "Connections", selection: "DeadLetterFilter") -> None:
    from stores.bookkeeping.dead_letters import discard

    print(f"Discarded {await connections.database.write(discard, selection):,}.")


async def _pages(
    connections: "Connections", selection: "DeadLetterFilter"
) -> AsyncIterator[list["DeadLetter"]]:
    """Yields the selected dead letters in pages.

    Dead letters that are added during the iteration, for example by a failed replay, are left out.
    """
    from stores.bookkeeping.dead_letters import newest_id, page

    last_id, max_id = 0, await connections.database.read(newest_id)
    while letters := await connections.database.read(page, selection, last_id, max_id, PAGE_SIZE):
        yield letters
        last_id = letters[-1].id
