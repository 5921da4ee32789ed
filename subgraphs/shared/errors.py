"""Errors that resolvers raise for the client to see. Each has an `extensions.code`, so it is not masked."""

from graphql import GraphQLError


def unauthenticated(message: str) -> GraphQLError:
    return GraphQLError(message, extensions={"code": "UNAUTHENTICATED"})


def forbidden(message: str) -> GraphQLError:
    return GraphQLError(message, extensions={"code": "FORBIDDEN"})


def not_found(message: str) -> GraphQLError:
    return GraphQLError(message, extensions={"code": "NOT_FOUND"})


def limit_exceeded(message: str) -> GraphQLError:
    return GraphQLError(message, extensions={"code": "LIMIT_EXCEEDED"})


def cursor_expired(message: str) -> GraphQLError:
    return GraphQLError(message, extensions={"code": "CURSOR_EXPIRED"})


def channel_timeout(message: str) -> GraphQLError:
    return GraphQLError(message, extensions={"code": "CHANNEL_TIMEOUT"})


def unavailable(message: str) -> GraphQLError:
    return GraphQLError(message, extensions={"code": "SUBGRAPH_UNAVAILABLE"})
