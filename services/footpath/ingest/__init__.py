"""Ingest: sensor logs to validated, pseudonymised, sharded Parquet."""
