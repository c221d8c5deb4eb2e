"""The usual way to find stays: the loudest sensor of each minute, then runs of one sensor."""

import duckdb
import polars as pl


def polars_stays(sightings):
    moved = (pl.col("sensor") != pl.col("sensor").shift()) | (
        pl.col("device") != pl.col("device").shift()
    )
    return (
        sightings.lazy()
        .with_columns(pl.col("device", "sensor").cast(pl.Categorical), minute=pl.col("time") // 60)
        .group_by("device", "minute")
        .agg(pl.col("sensor").max_by("rssi"), start=pl.min("time"), end=pl.max("time"))
        .sort(pl.col("device").to_physical(), "minute")
        .group_by(
            run=(moved | (pl.col("start") - pl.col("end").shift() > 600)).fill_null(True).cum_sum()
        )
        .agg(pl.first("device"), place=pl.first("sensor"), start=pl.min("start"), end=pl.max("end"))
        .filter(pl.col("end") - pl.col("start") >= 60)
        .sort("run")
        .select(pl.col("device", "place").cast(pl.String), "start", "end")
        .collect()
    )


def duckdb_loaded(path):
    connection = duckdb.connect()
    connection.execute("CREATE TABLE sightings AS FROM read_csv(?)", [str(path)])
    return connection


def duckdb_stays(connection):
    connection.execute("""
        CREATE OR REPLACE TABLE stays AS
        WITH minutes AS (
            SELECT device, arg_max(sensor, rssi) AS place, min(time) AS first, max(time) AS last
            FROM sightings GROUP BY device, time // 60
        ), marked AS (
            SELECT *, coalesce(place <> lag(place) OVER w OR first - lag(last) OVER w > 600, true) AS new
            FROM minutes WINDOW w AS (PARTITION BY device ORDER BY first)
        ), runs AS (
            SELECT *, sum(new::INT) OVER (PARTITION BY device ORDER BY first ROWS UNBOUNDED PRECEDING) AS run FROM marked
        )
        SELECT device, any_value(place) AS place, min(first) AS start, max(last) AS "end"
        FROM runs GROUP BY device, run HAVING max(last) - min(first) >= 60
    """)
