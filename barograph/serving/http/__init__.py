"""Barograph's ASGI server for HTTP/1.1 and WebSocket.

On every route, it enforces timeouts and limits the number of connections, their memory and message sizes.

The libraries httptools and websockets do the parsing. Connections are managed here because no existing ASGI
server fits. Granian cannot limit the size of a WebSocket message or close a silent connection. Uvicorn could
be extended to do so, but it adds about 25% to the CPU time of a query that the gateway's cache answers.
"""
