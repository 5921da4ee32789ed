"""Parses a weather station's readings from a CSV file.

It handles the known export formats, any file whose header names its measurements and units, and any file
whose columns the user describes with `barograph import --map`. `read_csv` returns a `Table`, which provides
the file's parsed rows in batches. Each batch is a `Block`.
"""

from ingest.parsers.csv.options import CsvOptions
from ingest.parsers.csv.parser import Table, read_csv
from ingest.parsers.csv.rows import Block

__all__ = ["Block", "CsvOptions", "Table", "read_csv"]
