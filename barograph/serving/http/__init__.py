"""The HTTP/1.1 and WebSocket server, which enforces the limits on clients for every route.

httptools and websockets do the parsing. The connections are managed here because no ready-made ASGI server
fits: Granian cannot limit a WebSocket message or close a silent connection, and uvicorn, which could be
extended to, makes a cached read about a quarter more expensive.
"""
