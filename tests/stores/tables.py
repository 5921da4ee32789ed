"""Imports every module that defines a table, for tests that need the complete SQLAlchemy metadata."""

import pkgutil
from importlib import import_module

from sqlalchemy import MetaData

import core.log
import stores
from core.database.base import metadata


def whole_schema() -> MetaData:
    for package in (core.log, stores):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            import_module(module.name)
    return metadata
