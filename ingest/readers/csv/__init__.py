"""Station archives: known exports, files whose headers say enough, and anything that `--map` describes."""

from ingest.readers.csv.options import CsvOptions
from ingest.readers.csv.reader import Table, read_csv
from ingest.readers.csv.rows import Block

__all__ = ["Block", "CsvOptions", "Table", "read_csv"]
