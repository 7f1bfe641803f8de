"""Files as tables that can be queried and never changed.

Every query is written in SQLite's dialect. A SQLite file answers for itself. Any other file is copied once, cell for
cell as text, into a Parquet file that DuckDB queries through a view, which gives each column its meaning.

A question passes through the modules in this order:

1. `table_files` chooses the files, and `loader` loads them. `readers` and `delimited` copy their cells, and then
   `column_types` and `totals` find what the cells mean.
2. `foreign_keys` finds how the tables join, and `mentions` which values the question names. `table_description` tells
   a model of both. The result of all this is a `Material`.
3. `attempts` tries each query that the model wrote. `identifiers`, `joins`, `sql_rewrites` and `literals` correct it,
   and `flaws` lists what speaks against it.
4. `sql_engine` runs it, in DuckDB's `dialect` if need be. `ties` and `secret_columns` adjust the rows.
"""
