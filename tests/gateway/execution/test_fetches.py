import asyncio

from tests.gateway.library import Library


async def test_entities_from_several_paths_are_sent_together_and_once_each():
    library = Library()
    await library.execute("{ shelves { stars } book { stars } }")
    sent = [{"__typename": "Work", "id": book} for book in ("b1", "b2", "b3")]
    assert library.calls[1:] == [("ratings", {"r1": sent})]


async def test_no_fetch_is_made_for_no_entities():
    library = Library()
    assert await library.execute('{ book(id: "b9") { stars } }') == {"data": {"book": None}}
    assert len(library.calls) == 1


async def test_a_slow_subgraph_holds_up_only_what_needs_it():
    library = Library()
    chain_ended = asyncio.Event()
    members, insurance = library.subgraphs["members"].fetch, library.subgraphs["insurance"].fetch

    async def slow(*arguments, **options):
        await chain_ended.wait()
        return await members(*arguments, **options)

    async def last_of_chain(*arguments, **options):
        chain_ended.set()
        return await insurance(*arguments, **options)

    library.subgraphs["members"].fetch, library.subgraphs["insurance"].fetch = slow, last_of_chain
    response = await asyncio.wait_for(library.execute("{ member { age } book { premium } }"), 10)
    assert response == {"data": {"member": {"age": 36}, "book": {"premium": 12}}}


async def test_sequential_fetches_run_in_the_requests_own_task():
    library = Library()
    tasks = []
    loop = asyncio.get_running_loop()
    loop.set_task_factory(lambda _, work, **options: tasks.append(work) or asyncio.Task(work, **options))
    await library.execute("{ book { premium } }")
    loop.set_task_factory(None)
    assert (len(library.calls), tasks) == (3, [])


async def test_a_mutation_field_finishes_before_the_next_starts():
    response = await Library().execute("""mutation {
        before: lend(id: "b1") { book { title } }
        rename(id: "b1", title: "Ebb") { title }
        after: lend(id: "b1") { book { title } }
    }""")
    assert response["data"] == {
        "before": {"book": {"title": "Tides"}},
        "rename": {"title": "Ebb"},
        "after": {"book": {"title": "Ebb"}},
    }


async def test_a_failed_non_null_mutation_stops_the_later_ones():
    library = Library()
    response = await library.execute('mutation { withdraw(id: "b1") { id } lend(id: "b1") { id } }')
    assert response == {
        "data": None,
        "errors": [{"message": "Still on loan", "extensions": {"code": "NOT_FOUND"}, "path": ["withdraw"]}],
    }
    assert len(library.calls) == 1


async def test_an_interface_objects_fields_come_in_the_order_of_its_concrete_type():
    response = await Library().execute("{ popular { ... on Film { stars } id stars } }")
    assert [list(work) for work in response["data"]["popular"][:2]] == [["id", "stars"], ["stars", "id"]]
