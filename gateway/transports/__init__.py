"""The transports by which clients reach `/graphql`: HTTP, server-sent events and WebSockets."""
