"""Run a query on the click log in DuckDB alone, and print its time and peak memory.

duckdb_alone.py DIR QUERY MEMORY_LIMIT THREADS
"""

import json
import resource
import sys
import time
from pathlib import Path

import duckdb


def main() -> None:
    data, query, limit, threads = Path(sys.argv[1]), *sys.argv[2:]
    database = duckdb.connect(config={"memory_limit": limit, "threads": threads, "temp_directory": str(data / "spill")})
    database.execute("SET enable_progress_bar = false")
    start = time.perf_counter()
    database.read_parquet(str(data / "train/*.parquet")).create_view("clicks")
    database.read_parquet(str(data / "users.parquet")).create_view("users")
    try:
        database.sql(query).write_parquet(str(data / "result.parquet"))
    except duckdb.OutOfMemoryException:
        sys.exit("out of memory")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    print(json.dumps({"seconds": time.perf_counter() - start, "peak_mib": peak}))


if __name__ == "__main__":
    main()
