"""Reads an HTTP response's body with a size limit, because a remote server may never stop sending."""

from aiohttp import ClientResponse


async def read_at_most(response: ClientResponse, limit: int) -> bytes | None:
    """Returns the body, or None if it is longer than `limit` bytes.

    The limit applies after decompression, so a small gzip body cannot expand past it.
    """
    body = bytearray()
    async for chunk in response.content.iter_chunked(1 << 16):
        body += chunk
        if len(body) > limit:
            return None
    return bytes(body)
