"""The options' types, for editors and type checkers. The engine declares the options themselves."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from os import PathLike
from typing import Any, Literal, TypedDict

type Location = str | PathLike[str]
type Data = Location | Sequence[Location] | Any
"""Files, folders, globs or URLs; a frame, an array or records; or anything with `__arrow_c_stream__`."""
type Names = str | Sequence[str]
type Size = int | str
type Duration = float | str | timedelta
type Label = str | int | float | bool


class Process(TypedDict, total=False):
    memory: Size | None
    threads: int | None
    cache_dir: Location | None
    cache_size: Size | None
    no_cache: bool | None
    device: Literal["auto", "cpu", "cuda"] | None
    seed: int | None
    config: Location | None
    quiet: bool | None


class Resources(Process, total=False):
    gpu_memory: Size | None
    scheduler: str | None
    client: Any
    trace: Location | None


class Spelling(TypedDict, total=False):
    decimal: str | None
    thousands: str | None
    null: Names | None
    date_order: Literal["dmy", "mdy"] | None
    date_format: Names | None


class Reading(Resources, Spelling, total=False):
    types: str | Mapping[str, str | type] | None
    separator: str | None
    quote: str | None
    header: bool | None
    skip_rows: int | None
    encoding: str | None
    sheet: str | None
    blank_rows: Literal["skip", "keep"] | None
    totals_row: Literal["skip", "keep"] | None
    bad_rows: Literal["stop", "skip"] | None
    bad_rows_file: Location | None
    format: Literal["parquet", "orc", "csv", "tsv", "json", "jsonl", "arrow", "libsvm", "vw"] | None


class Tables(Reading, total=False):
    table: Mapping[str, Data] | None
    tables: Mapping[str, Data] | None


class Query(Tables, total=False):
    sql: str | None
    where: str | None


class Rows(Query, total=False):
    test_where: str | None


class Split(Rows, total=False):
    task: Literal["binary", "multiclass", "regression", "classification"] | None
    positive: Label | None
    classes: Sequence[Label] | None
    drop: Names | None
    weight: str | None
    test: Data
    split: float | None
    split_time: str | None
    split_key: str | None
    split_random: bool | None
    stratify: bool | None
    allow_leak: bool | None


class Train(Split, total=False):
    output: Location | None
    model: Literal["linear", "trees", "mlp", "kmeans", "pca"] | None
    epochs: int | None
    param: Names | Mapping[str, object] | None
    params: Names | Mapping[str, object] | None
    cross: str | Sequence[str | tuple[str, str]] | None
    refit: bool | None
    balance: Literal["none", "weights", "resample"] | None
    threshold: float | str | None
    sample: float | None
    init: Any
    resume: bool | None
    checkpoint_every: Duration | None
    report: Location | None


class Plan(Train, total=False):
    deadline: Duration | None
    machines: Location | None


class Doctor(Resources, total=False):
    profile: Location | None


class Batches(Split, total=False):
    rows: Literal["train", "test"] | None
    bits: int | None


class Predict(Rows, total=False):
    keep: Names | None
    all_probabilities: bool | None
    allow_unknown: bool | None
    raw_csv: bool | None
    rows: Literal["all", "train", "test"] | None


class Evaluate(Rows, total=False):
    allow_unknown: bool | None
    by: str | None
    report: Location | None
    rows: Literal["all", "train", "test"] | None


class Describe(Query, total=False):
    columns: Names | None
    report: Location | None


class Anomalies(Describe, total=False):
    method: Literal["zscore", "iqr", "mad", "density", "seasonal"] | None
    rate: float | None
    threshold: float | None
    time: str | None
    by: Names | None
    period: Duration | Sequence[Duration] | None
    neighbours: int | None
    sample_rows: int | None
    no_scaling: bool | None
    raw_csv: bool | None


class Graph(Query, total=False):
    source: str
    dest: str
    weight: str | None
    undirected: bool | None
    compute: Names | None
    start: int | str | None
    damping: float | None
    iterations: int | None
    raw_csv: bool | None


class Export(Resources, total=False):
    format: Literal["onnx", "xgboost"] | None


class Sql(Tables, total=False):
    partition_by: Names | None
    partition_size: Size | None
    max_rows: int | None
    raw_csv: bool | None


class Serve(Process, Spelling, total=False):
    host: str | None
    http_port: int | None
    grpc_port: int | None
    no_grpc: bool | None
    allow_unknown: bool | None
    all_probabilities: bool | None
    log_requests: bool | None
    max_batch: int | None
    batch_delay: Duration | None
    token_file: Location | None
    tls_cert: Location | None
    tls_key: Location | None
    allow_host: Names | None
    allow_load: bool | None
    max_body: Size | None
    max_rows: int | None
    max_connections: int | None
    max_queue: int | None
    timeout: Duration | None


class Bench(Reading, total=False):
    model: str | None
    concurrency: int | Sequence[int] | None
    rate: float | Sequence[float] | None
    batch: int | None
    rows: int | None
    binary: bool | None
    duration: Duration | None
    warm_up: Duration | None
    token_file: Location | None
    tls_ca: Location | None


class Prune(Resources, total=False):
    older_than: Duration | None
    max_size: Size | None
