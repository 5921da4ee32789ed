"""Serves a baseline ASGI app on loopback, with the same HTTP server and garbage collector settings as
Barograph.
"""

import asyncio
import gc
from typing import Any

from barograph.serving.http.listener import listening
from barograph.serving.server import OBJECTS_BETWEEN_COLLECTIONS, fit_to_descriptors
from core.settings import Settings


async def serve(app: Any, port: int) -> None:
    # These are Barograph's connection limits, lowered to fit the process's limit on open files.
    _, limits = fit_to_descriptors(Settings())
    gc.freeze()
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    async with listening(app, "127.0.0.1", port, limits):
        await asyncio.Event().wait()
