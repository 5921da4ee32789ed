"""The Elasticsearch index of locations, in which each document includes the location's weather.

`documents` builds the documents from SQL, `queries` builds the search requests, `index` searches and
maintains the index, and `drift` records how far the index differed from SQL.
"""
