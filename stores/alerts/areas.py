from sqlalchemy import Connection


def forget_user(connection: Connection, user: str) -> None:
    pass
