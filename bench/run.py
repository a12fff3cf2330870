"""Measure headrace beside its peers on the click log, in one run, and check the targets.

headrace is timed as a whole process, and its peak memory is the kernel's count. The peers time their training alone.
"""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import advice
import analysis
import default_model
import losses
import many_cores
import scaling
import trees
from measuring import HERE, PYTHON, SETTLING_SECONDS, Measure, Recorder, median_run, preload, run_headrace, run_process

USERS = "SELECT c3, c4, c12, count(*) AS n, max(i2) AS top FROM clicks GROUP BY ALL"  # The join's other table
QUERIES = {
    "sort": "SELECT label, i1, i2, c1, c3, c4 FROM clicks ORDER BY c3, i1",
    "group-by": "SELECT c3, count(*) AS n, avg(label) AS rate, sum(i1) AS total FROM clicks GROUP BY c3",
    "join": "SELECT label, i1, c1, users.* FROM clicks JOIN users USING (c3, c4, c12)",
}
WIDE_SORT = "SELECT * FROM clicks ORDER BY c3, i1"


class Bench(Recorder):
    def main_job(self) -> None:
        train, work = self.data / "train", self.data / "peers"
        cold = self.train("headrace, cold", train, self.clear_cache)
        warm = self.train("headrace, warm", train)
        self.train("headrace, warm, default linear model", train, options=("--model", "linear"))
        small = self.train("headrace, cold, in 256 MiB", train, self.clear_cache, memory="256MiB")
        predicting = self.record(
            "headrace predict, to Parquet",
            run_headrace("predict", self.model, train, "-o", self.data / "scores.parquet", "--memory", "512MiB"),
        )
        sklearn = self.peer("sklearn", train)
        decode = self.peer("decode", train)
        vw_text = self.peer("vw-text", train)
        vw_cold = self.peer("vw-cold", work / "train.vw")
        vw_warm = self.peer("vw-warm", work / "train.cache")
        assert warm.log_loss is not None and vw_warm.log_loss is not None
        self.targets += [
            ("Warm: times as fast as vw-warm", vw_warm.seconds / warm.seconds, ">=", 30),
            (
                "Cold: times as fast as vw-text and vw-cold",
                (vw_text.seconds + vw_cold.seconds) / cold.seconds,
                ">=",
                10,
            ),
            ("Cold: times as fast as sklearn", sklearn.seconds / cold.seconds, ">=", 3),
            ("Cold: share of decode's time", cold.seconds / decode.seconds, "<=", 0.5),
            ("predict: share of decode's time", predicting.seconds / decode.seconds, "<=", 1),
            ("Log loss, against vw-warm's", warm.log_loss, "<=", vw_warm.log_loss),
            ("Peak MiB in 512 MiB", max(cold.peak_mib, warm.peak_mib), "<=", 512),
            ("Peak MiB in 256 MiB", small.peak_mib, "<=", 256),
        ]

    def caching(self) -> None:
        train = self.data / "train"
        cold = self.results.get("headrace, cold") or self.train("headrace, cold", train, self.clear_cache)
        warm = self.results.get("headrace, warm") or self.train("headrace, warm", train)
        full_size = run_headrace("cache", "stats", "--cache-dir", self.cache).report["bytes"]
        part = sorted(train.iterdir())[7]
        original = part.read_bytes()

        def edit() -> None:
            # In a process of its own, since a child's peak memory starts from its parent's.
            script = "import sys, time, pyarrow.parquet as pq; table = pq.read_table(sys.argv[1]); "
            script += "pq.write_table(table.replace_schema_metadata({'edited': str(time.time())}), sys.argv[1])"
            subprocess.check_call([sys.executable, "-c", script, part])

        try:
            changed = self.train("headrace, one file of 20 changed", train, edit)
        finally:
            part.write_bytes(original)
        time.sleep(SETTLING_SECONDS)
        assert changed.report["cache"]["files_built"] == 1
        options = ["--epochs", "3", "--split", "0", "--cache-size", str(full_size // 2)]
        half = self.train("headrace, 3 epochs, half-size cache", train, self.clear_cache, options)
        tiers = half.report["cache"]["tiers"]
        reads = tiers["memory"]["hits"] + tiers["memory"]["misses"]
        self.targets += [
            ("One file changed: seconds", changed.seconds, "<=", warm.seconds + 0.15 * cold.seconds),
            (
                "Half-size cache: hits after the first epoch",
                (reads - tiers["disk"]["misses"]) / (reads * 2 / 3),
                ">=",
                0.4,
            ),
        ]

    def text_formats(self) -> None:
        csv, work = self.data / "csv", self.data / "peers"
        ours = self.train("headrace, cold, CSV", csv, self.clear_cache)
        parse = self.peer("parse-csv", csv)
        if "vw-cold" not in self.results:
            self.peer("vw-text", self.data / "train")
            self.peer("vw-cold", work / "train.vw")
        text = self.train("headrace, cold, VW text", work / "train.vw", self.clear_cache, test=work / "test.vw")
        self.targets += [
            ("CSV: times pyarrow's parsing", ours.seconds / parse.seconds, "<=", 1.3),
            ("CSV: peak MiB", ours.peak_mib, "<=", 512),
            ("VW text: times as fast as vw-cold", self.results["vw-cold"].seconds / text.seconds, ">=", 4),
        ]

    def duckdb_alone(self, query: str) -> Measure:
        """The first of several settings, the fastest first, that finishes with a peak of at most 512 MiB."""
        for limit, threads in (("320MiB", 2), ("256MiB", 2), ("200MiB", 2), ("256MiB", 1), ("200MiB", 1)):
            os.sync()
            command = [sys.executable, str(HERE / "duckdb_alone.py"), str(self.data), query, limit, str(threads)]
            done = subprocess.run(command, capture_output=True)
            if done.returncode == 0 and (measure := Measure(**json.loads(done.stdout))).peak_mib <= 512:
                return measure
        sys.exit(f"DuckDB alone cannot run this in 512 MiB: {query}")

    def queries(self) -> None:
        options = ["--table", f"clicks={self.data / 'train'}", "--memory", "512MiB", "--cache-dir", self.cache]
        run_headrace("sql", USERS, *options, "-o", self.data / "users.parquet")
        for name in QUERIES:
            users = ["--table", f"users={self.data / 'users.parquet'}"] if "users" in QUERIES[name] else []
            pairs = []
            for _ in range(self.repeats):
                self.clear_cache()
                preload(self.data / "train")
                run = run_headrace("sql", QUERIES[name], *options, *users, "-o", self.data / "result.parquet")
                run.peak_mib = run.report["memory"]["peak_bytes"] / 2**20  # Of both processes together.
                pairs.append((run, self.duckdb_alone(QUERIES[name])))
            ours, alone = (
                self.record(f"{who}, {name}", median_run(runs))
                for who, runs in zip(("headrace sql", "DuckDB alone"), zip(*pairs, strict=True), strict=True)
            )
            self.targets += [
                (f"{name}: times DuckDB's", ours.seconds / alone.seconds, "<=", 1.15 if name == "join" else 1.2),
                (f"{name}: peak MiB", ours.peak_mib, "<=", 512),
            ]

    def wide_sort(self) -> None:
        train = self.data / "train"
        options = ["--table", f"clicks={train}", "--memory", "512MiB", "--cache-dir", self.cache]
        runs = []
        for _ in range(self.repeats):
            self.clear_cache()
            preload(train)
            runs.append(run_headrace("sql", WIDE_SORT, *options, "-o", self.data / "result.parquet"))
            runs[-1].peak_mib = runs[-1].report["memory"]["peak_bytes"] / 2**20
        ours = self.record("headrace sql, wide sort", median_run(runs))
        self.targets += [
            ("Wide sort: times decode's time", ours.seconds / self.peer("decode", train).seconds, "<=", 12),
            ("Wide sort: peak MiB", ours.peak_mib, "<=", 512),
        ]

    def network(self) -> None:
        train, once = self.data / "train", ["--epochs", "1", "--split", "0"]
        linear = self.results.get("headrace, warm") or self.train("headrace, cold", train, self.clear_cache)
        full, half = (
            self.train(
                f"headrace mlp, warm, {name}",
                train,
                options=[*once, "--model", "mlp", "--param", f"precision={name}"],
                is_slow=True,
            )
            for name in ("fp32", "bf16")
        )
        peer = self.peer("pytorch", train)
        assert linear.log_loss is not None and full.log_loss is not None and half.log_loss is not None
        self.targets += [
            ("MLP: log loss, against linear's", full.log_loss, "<=", linear.log_loss),
            ("MLP: times as fast as pytorch", peer.seconds / full.seconds, ">=", 2),
            ("MLP: bf16, times as fast as fp32", full.seconds / half.seconds, ">=", 1),
            ("MLP: bf16's change in log loss", abs(half.log_loss - full.log_loss), "<=", 0.001),
            ("MLP: peak MiB", full.peak_mib, "<=", 512),
        ]

    def geometry(self) -> None:
        train = self.data / "train"
        options = ["--drop", "label", "--split", "0", "--memory", "512MiB", "--cache-dir", self.cache, "-o", self.model]
        for name, size, factor in (("kmeans", "k=8", 3), ("pca", "components=5", 5)):
            peer = self.peer(name, train)
            for state in ("cold", "warm"):
                runs = []
                for _ in range(self.repeats):
                    if state == "cold":
                        self.clear_cache()
                    preload(train, self.cache)
                    runs.append(run_headrace("train", train, "--model", name, "--param", size, *options))
                ours = self.record(f"headrace {name}, {state}", median_run(runs))
                self.targets.append(
                    (f"{name}, {state}: times as fast as sklearn", peer.seconds / ours.seconds, ">=", factor)
                )
            if name == "kmeans":
                self.targets.append(
                    (
                        "kmeans: inertia, times sklearn's",
                        ours.report["metrics"]["inertia"] / peer.report["score"],
                        "<=",
                        1,
                    )
                )

    def updates(self) -> None:
        train = self.data / "train"
        once = self.results.get("headrace, warm") or self.train("headrace, cold", train, self.clear_cache)
        first, *later = sorted(train.iterdir())
        options = ["--split", "0", "--epochs", "1", "--cache-dir", self.cache, "-o", self.model]
        runs = [run_headrace("train", first, "--target", "label", *options)]
        runs += [run_headrace("train", day, "--init", self.model, *options) for day in later]
        loss = run_headrace("evaluate", self.model, self.data / "test.parquet", "--no-cache").report["metrics"][
            "log_loss"
        ]
        self.record(
            "headrace, 20 daily updates",
            Measure(sum(run.seconds for run in runs), max(run.peak_mib for run in runs), loss),
        )
        assert once.log_loss is not None
        self.targets.append(("Daily updates: log loss", loss, "<=", once.log_loss + 0.002))

    def python(self) -> None:
        train = self.data / "train"
        options = {"target": "label", "epochs": 1, "split": 0, "memory": "512MiB", "output": str(self.model)}
        options["cache_dir"] = str(self.cache)
        flags = [word for name, value in options.items() for word in (f"--{name.replace('_', '-')}", value)]
        script = "import headrace, time; start = time.perf_counter(); "
        script += f"headrace.train({str(train)!r}, **{options}); print(time.perf_counter() - start)"
        contenders = {
            "program": lambda: run_headrace("train", train, *flags),
            "Python": lambda: run_process(PYTHON, "-c", script),
        }
        for state in ("cold", "warm"):
            runs: dict[str, list[Measure]] = {who: [] for who in contenders}
            for who in [*contenders] * (3 * self.repeats):
                if state == "cold":
                    self.clear_cache()
                preload(train, self.cache)
                runs[who].append(contenders[who]())
            program, python = (self.record(f"{who}, {state}", median_run(runs[who])) for who in contenders)
            call = self.record(
                f"Python, {state}, the call alone",
                Measure(statistics.median(run.report for run in runs["Python"]), math.nan),
            )
            self.targets += [
                (f"Python, {state}: times the program's", python.seconds / program.seconds, "<=", 1.05),
                (f"Python, {state}, the call alone: the same", call.seconds / program.seconds, "<=", 1.05),
            ]
        seconds = run_process(PYTHON, HERE / "in_python.py", self.data, self.repeats).report
        for name, value in seconds.items():
            self.record(name, Measure(value, math.nan))
            if name.startswith("cached"):
                self.targets.append(
                    (f"{name}: times joblib's", value / seconds[name.replace("cached", "joblib")], "<=", 1)
                )

    def on_cluster(self, name: str, source: Path, workers: int) -> dict[str, Measure]:
        """Cold and warm. The peak is that of a whole worker, Python and Dask included."""
        preload(source)
        states = run_process(
            PYTHON, HERE / "on_cluster.py", source, self.cache, self.model, workers, self.repeats
        ).report
        loss = run_headrace("evaluate", self.model, self.data / "test.parquet", "--no-cache").report["metrics"][
            "log_loss"
        ]
        medians = {}
        for state, runs in states.items():
            measures = [Measure(run["seconds"], run["peak_mib"], loss, run["report"]) for run in runs]
            medians[state] = self.record(f"{name}, {state}", median_run(measures))
            self.targets.append((f"{name}, {state}: peak MiB", measures[-1].peak_mib, "<=", 512))
        print(json.dumps(medians["warm"].report["profile"]["cluster"]), file=sys.stderr)
        return medians

    def cluster(self) -> None:
        large = self.data / "40m"
        if not (large / "truth.json").exists():
            sizes = ["--rows", "40000000", "--files", "80"]
            subprocess.check_call([sys.executable, HERE / "clicks.py", large, *sizes], stdout=subprocess.DEVNULL)
        alone = self.train("40M rows, no cluster, cold", large / "train", self.clear_cache, is_slow=True)
        self.train("40M rows, no cluster, warm", large / "train")
        one, two = (self.on_cluster(f"40M rows, Dask x{count}", large / "train", count) for count in (1, 2))
        for state in one:
            self.targets.append(
                (f"Two workers, {state}: times as fast as one", one[state].seconds / two[state].seconds, ">=", 1.7)
            )
        assert alone.log_loss is not None and two["warm"].log_loss is not None
        self.targets.append(
            ("Cluster: log loss, against one machine's", two["warm"].log_loss, "<=", alone.log_loss + 0.001)
        )

    def spark(self) -> None:
        ours = self.on_cluster("10M rows, Dask x2", self.data / "train", 2)["cold"]
        peer = self.peer("spark", self.data / "train")
        assert ours.log_loss is not None and peer.log_loss is not None
        self.targets += [
            ("Cluster, cold: times as fast as spark", peer.seconds / ours.seconds, ">=", 10),
            ("Cluster: log loss, against spark's", ours.log_loss, "<=", peer.log_loss),
        ]

    def shapes(self) -> None:
        subprocess.check_call([sys.executable, HERE / "shapes.py", self.data])
        for source in sorted((self.data / "shapes").iterdir()):
            self.clear_cache()
            preload(source)
            options = ["--target", "label", "--epochs", "1", "--memory", "256MiB", "--cache-dir", self.cache]
            measure = self.record(source.name, run_headrace("train", source, *options, "-o", self.model))
            self.targets.append((f"{source.name}: peak MiB", measure.peak_mib, "<=", 256))


def main() -> None:
    suites: dict[str, Callable[[Bench], None]] = {
        "main": Bench.main_job,
        "cache": Bench.caching,
        "text": Bench.text_formats,
        "sql": Bench.queries,
        "trees": trees.against_lightgbm,
        "trees-predict": trees.predicting,
        "auto": default_model.suite,
        "losses": losses.suite,
        "mlp": Bench.network,
        "geometry": Bench.geometry,
        "updates": Bench.updates,
        "python": Bench.python,
        "describe": analysis.describe,
        "graph": analysis.graph,
        "verdicts": advice.verdicts,
        "plan": advice.plans,
        "threads": scaling.threads,
        "cores": many_cores.cores,
        "dense": scaling.dense,
        "adult": scaling.adult,
        "rows": scaling.rows,
        "trees-rows": trees.more_rows,
        "cluster": Bench.cluster,
        "spark": Bench.spark,
        "wide-sort": Bench.wide_sort,
        "shapes": Bench.shapes,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "dir", type=Path, help="where the data goes: about 25 GB, and 20 GB more for shapes or 100M rows"
    )
    parser.add_argument("--suites", nargs="+", choices=suites, default=list(suites)[:-6])
    parser.add_argument("--repeats", type=int, default=3, help="runs of headrace for each median")
    parser.add_argument("--millions", type=int, default=100, help="rows for the suites rows and trees-rows, from 100")
    args = parser.parse_args()
    needs_click_log = set(args.suites) != {"losses"}
    if needs_click_log and not (args.dir / "truth.json").exists():
        subprocess.check_call([sys.executable, HERE / "clicks.py", args.dir, "--csv"], stdout=subprocess.DEVNULL)
        time.sleep(SETTLING_SECONDS)

    bench = Bench(args.dir.resolve(), args.repeats, args.millions)
    print(f"| {'Run':<36} | Seconds | Peak MiB | Log loss |\n| {'-' * 36} | ------: | -------: | -------: |")
    for name in args.suites:
        suites[name](bench)
    bench.clear_cache()
    print(f"\n| {'Target':<44} | Measured | Wanted     | Met |\n| {'-' * 44} | -------: | ---------- | --- |")
    for name, value, relation, bound in bench.targets:
        met = value >= bound if relation == ">=" else value <= bound
        print(f"| {name:<44} | {value:8.5g} | {relation} {bound:<7.5g} | {'yes' if met else 'NO':<3} |")


if __name__ == "__main__":
    main()
