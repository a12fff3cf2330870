"""The options' types, for editors and type checkers. `make docs` writes this file, so do not edit it."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from os import PathLike
from typing import Any, Literal, TypeAlias, TypedDict

Location: TypeAlias = str | PathLike[str]
Data: TypeAlias = Location | Sequence[Location] | Any
"""Files, folders, globs or URLs; a frame, an array or records; or anything with `__arrow_c_stream__`."""
Names: TypeAlias = str | Sequence[str]
Size: TypeAlias = int | str
Duration: TypeAlias = float | str | timedelta
Label: TypeAlias = str | int | float | bool


class Resources(TypedDict, total=False):
    memory: Size | None
    threads: int | None
    cache_dir: Location | None
    cache_size: Size | None
    no_cache: bool | None
    scheduler: str | None
    device: Literal["auto", "cpu", "cuda"] | None
    gpu_memory: Size | None
    trace: Location | None
    project_cores: int | None
    seed: int | None
    client: Any
    config: Location | None
    quiet: bool | None


class Reading(TypedDict, total=False):
    types: Names | Mapping[str, object] | None
    format: Literal["parquet", "orc", "csv", "tsv", "json", "jsonl", "arrow", "libsvm", "vw"] | None
    separator: str | None
    quote: str | None
    header: bool | None
    skip_rows: int | None
    encoding: str | None
    sheet: str | None
    decimal: str | None
    thousands: str | None
    null: Names | None
    date_order: Literal["dmy", "mdy"] | None
    date_format: Names | None
    blank_rows: Literal["skip", "keep"] | None
    totals_row: Literal["skip", "keep"] | None
    bad_rows: Literal["stop", "skip"] | None
    bad_rows_file: Location | None


class Query(TypedDict, total=False):
    sql: str | None
    table: Mapping[str, Data] | None
    tables: Mapping[str, Data] | None
    where: str | None


class Split(TypedDict, total=False):
    test: Data
    split: float | None
    test_where: str | None
    split_time: str | None
    split_random: bool | None
    split_key: str | None
    stratify: bool | None


class Train(Reading, Resources, Split, Query, total=False):
    output: Location | None
    replace_if_better: bool | None
    report: Location | None
    task: Literal["binary", "multiclass", "regression", "ranking", "classification"] | None
    positive: Label | None
    classes: Label | Sequence[Label] | None
    drop: Names | None
    weight: str | None
    group: str | None
    allow_leak: bool | None
    cross: str | Sequence[str | tuple[str, str]] | None
    refit: bool | None
    folds: int | None
    gap: float | str | None
    model: Literal["auto", "linear", "trees", "mlp", "kmeans", "pca"] | None
    effort: Literal["quick", "standard", "best"] | None
    loss: str | None
    exposure: str | None
    monotone: Names | Mapping[str, object] | None
    epochs: int | None
    param: Names | Mapping[str, object] | None
    params: Names | Mapping[str, object] | None
    balance: Literal["none", "weights", "resample"] | None
    threshold: float | str | None
    sample: float | None
    init: Any
    full_step: bool | None
    resume: bool | None
    checkpoint_every: Duration | None


class Predict(Reading, Resources, Query, total=False):
    raw_csv: bool | None
    keep: Names | None
    all_probabilities: bool | None
    interval: float | None
    explain: bool | None
    allow_unknown: bool | None
    rows: Literal["all", "train", "test"] | None
    test_where: str | None


class Evaluate(Reading, Resources, Query, total=False):
    by: str | None
    allow_unknown: bool | None
    report: Location | None
    rows: Literal["all", "train", "test"] | None
    test_where: str | None


class Compare(Reading, Resources, Query, total=False):
    by: str | None
    allow_unknown: bool | None
    rows: Literal["all", "train", "test"] | None
    test_where: str | None


class Drift(Reading, Resources, Query, total=False):
    report: Location | None


class Inspect(Resources, total=False):
    coefficients: bool | None
    effect: Names | None
    report: Location | None


class Export(Resources, total=False):
    format: Literal["onnx", "xgboost", "triton"] | None
    name: str | None
    gpus: int | Sequence[int] | None


class Sql(Reading, Resources, total=False):
    table: Mapping[str, Data] | None
    tables: Mapping[str, Data] | None
    partition_by: Names | None
    partition_size: Size | None
    max_rows: int | None
    raw_csv: bool | None


class Prepare(Reading, Resources, Split, Query, total=False):
    task: Literal["binary", "multiclass", "regression", "ranking", "classification"] | None
    positive: Label | None
    classes: Label | Sequence[Label] | None
    drop: Names | None
    weight: str | None
    group: str | None
    allow_leak: bool | None


class Describe(Drift, total=False):
    columns: Names | None


class Anomalies(Describe, total=False):
    raw_csv: bool | None
    method: Literal["zscore", "iqr", "mad", "density", "seasonal"] | None
    rate: float | None
    threshold: float | None
    time: str | None
    by: Names | None
    period: Duration | Sequence[Duration] | None
    neighbours: int | None
    sample_rows: int | None
    no_scaling: bool | None


class Graph(Reading, Resources, Query, total=False):
    raw_csv: bool | None
    source: str | None
    dest: str | None
    weight: str | None
    undirected: bool | None
    compute: Names | None
    start: Label | None
    damping: float | None
    iterations: int | None


class Plan(Train, total=False):
    deadline: Duration | None
    machines: Location | None


class Doctor(Resources, total=False):
    profile: Location | None


class Serve(TypedDict, total=False):
    host: str | None
    http_port: int | None
    grpc_port: int | None
    no_grpc: bool | None
    all_probabilities: bool | None
    interval: float | None
    explain: bool | None
    log_requests: bool | None
    allow_unknown: bool | None
    allow_schema_change: bool | None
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
    decimal: str | None
    thousands: str | None
    null: Names | None
    date_order: Literal["dmy", "mdy"] | None
    date_format: Names | None
    memory: Size | None
    threads: int | None
    cache_size: Size | None
    no_cache: bool | None
    cache_dir: Location | None
    device: Literal["auto", "cpu", "cuda"] | None
    seed: int | None
    config: Location | None
    quiet: bool | None


class Bench(Reading, Resources, total=False):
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


class Why(Reading, Resources, total=False):
    drop: Names | None
    weight: Names | None
    split: Names | None
    model: Names | None


class Prune(Resources, total=False):
    older_than: Duration | None
    max_size: Size | None


class Batches(Prepare, total=False):
    rows: Literal["train", "test"] | None
    bits: int | None
    rank: int | None
    world_size: int | None
