"""Join in Spark, train on its Parquet output, and score inside Spark.

usage: python with_spark.py FOLDER
"""

import sys
from collections.abc import Iterator

import pyarrow as pa
from pyspark.sql import SparkSession
from pyspark.sql import functions as f

import headrace

folder = sys.argv[1]  # A path or an s3:// URL that both can reach.
spark = SparkSession.builder.getOrCreate()
orders = spark.range(200_000).select("id", (f.col("id") % 50).alias("shop"), (100 * f.rand(0)).alias("price"))
shops = spark.range(50).select(f.col("id").alias("shop"), f.concat(f.lit("region "), f.col("id") % 5).alias("region"))
chance = f.col("price") / 200 + 0.3 * (f.col("region") == "region 2").cast("int")
rows = orders.join(shops, "shop").withColumn("returned", f.rand(1) < chance)

rows.write.mode("overwrite").parquet(folder)
model = headrace.train(folder, target="returned", drop=["id", "shop"], memory="512MiB")
shared_model = spark.sparkContext.broadcast(model)


def score(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        yield from shared_model.value.predict(batch, keep=["id"], threads=1, memory="256MiB").to_batches()


scores = spark.read.parquet(folder).mapInArrow(score, "id long, prediction boolean, probability double")
scores.orderBy("id").show(3)
print(f"AUC {model.metrics.auc:.3f}; Spark's scores are headrace's:", end=" ")
print(scores.orderBy("id").toArrow()["probability"] == model.predict(folder, keep=["id"]).sort_by("id")["probability"])
