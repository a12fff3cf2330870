import numpy as np
import pandas as pd
import pytest
from support import save_parts, table, warnings

import headrace


def joined(batches):
    """Each row's dense features, categories and label."""
    return np.vstack([np.column_stack([batch.dense, batch.categories, batch.label]) for batch in batches])


def in_order(rows):
    return rows[np.lexsort(rows.T)]


@pytest.mark.parametrize("side", ["train", "test"])
def test_an_epoch_has_each_prepared_row_once(hr, side):
    save_parts(table(300_000), "data", 4)
    assert not warnings(hr.json("prepare", "data", "--target", "y", "-o", "prepared"))
    expected = pd.read_parquet(f"prepared/{side}.parquet")
    ordered = headrace.batches("data", "y", batch_size=1000, rows=side, shuffle=False)
    assert [*ordered.dense_names, *ordered.category_sizes, "y"] == list(expected.columns)
    assert np.array_equal(joined(ordered), expected.to_numpy())

    shuffled = headrace.batches("data", "y", batch_size=1000, rows=side, shuffle=True)
    sizes = [len(batch.label) for batch in shuffled]
    assert (len(sizes), set(sizes[:-1]), sum(sizes)) == (len(shuffled), {1000}, shuffled.rows)
    assert np.array_equal(in_order(joined(shuffled)), in_order(expected.to_numpy()))


def test_the_order_follows_from_the_seed_and_the_epoch_alone():
    save_parts(table(300_000), "data", 4)
    batches = headrace.batches("data", "y")
    first, second = joined(batches), joined(batches)
    assert not np.array_equal(first, second)
    assert not np.array_equal(first, joined(headrace.batches("data", "y", seed=1)))
    other = headrace.batches("data", "y", threads=1, memory="128MiB", no_cache=True)
    other.epoch = 1
    assert np.array_equal(joined(other), second)


def test_small_batches_of_sorted_rows_are_mixed():
    save_parts(table(400_000).sort_values("y"), "data", 4)
    means = [batch.label.mean() for batch in headrace.batches("data", "y", batch_size=64, drop_last=True)]
    share = np.mean(means)
    assert np.std(means) < 1.2 * np.sqrt(share * (1 - share) / 64)


def test_nothing_is_learned_from_test_rows():
    frame = table().assign(late=np.arange(2000) >= 1500)
    spoiled = frame.assign(x=frame.x.mask(frame.late, 1e6), city=frame.city.mask(frame.late, "Atlantis"))
    plain, other = (headrace.batches(rows, "y", test_where="late", drop="late") for rows in (frame, spoiled))
    assert np.array_equal(joined(plain), joined(other))
    assert set(
        next(iter(headrace.batches(frame[:1500], "y", drop="late", test=spoiled[1500:], rows="test"))).categories[:, 0]
    ) == {1}


def test_words_labels_and_weights_stay_with_their_rows():
    count = np.arange(3000) % 5
    frame = pd.DataFrame({"x": np.arange(3000.0), "words": [" ".join("abcd"[:n]) for n in count], "w": count + 1.0})
    batches = headrace.batches(
        frame.assign(y=count * 10), "y", task="multiclass", weight="w", types={"words": "text"}, batch_size=64
    )
    assert (batches.classes, batches.sparse_sizes) == (["0", "10", "20", "30", "40"], {"words": 4})
    for batch in batches:
        codes, offsets, _ = batch.sparse["words"]
        assert batch.label.dtype == np.int64
        assert np.array_equal(np.diff(offsets, append=len(codes)), batch.label)
        assert np.array_equal(batch.weight, batch.label + 1)
    prices = next(iter(headrace.batches(frame.assign(y=frame.x + 0.5), "y", split=0, shuffle=False, batch_size=3)))
    assert prices.label.tolist() == [0.5, 1.5, 2.5]
    assert next(iter(headrace.batches(frame))).label is None


def test_arrays_cross_dlpack_and_outlive_the_loop():
    with headrace.batches(table(), "y", batch_size=100, shuffle=False) as batches:
        batch = next(iter(batches))
        expected = joined(batches)[:100]
    for array in (batch.dense, batch.categories, batch.label, batch.weight):
        assert array.flags.c_contiguous and array.flags.writeable and np.shares_memory(np.from_dlpack(array), array)
    assert np.array_equal(joined([batch]), expected)
    with pytest.raises(headrace.UsageError, match="closed"):
        list(batches)


def test_a_new_epoch_ends_an_unfinished_one():
    batches = headrace.batches(table(1_000_000), "y", batch_size=512)
    stale = iter(batches)
    next(stale)
    assert sum(len(batch.label) for batch in batches) == batches.rows
    with pytest.raises(headrace.UsageError, match="started again"):
        next(stale)


@pytest.mark.parametrize(
    ("rows", "ranks", "batch_size", "drop_last"),
    [(1201, 3, 100, False), (1201, 3, 100, True), (1199, 3, 100, True), (7, 7, 1, False), (300_001, 2, 1000, False)],
)
def test_ranks_get_rows_of_their_own_in_the_same_number_of_batches(rows, ranks, batch_size, drop_last):
    frame = table(rows).assign(id=np.arange(rows) + 1.0).sort_values("y")
    options = {"weight": "id", "split": 0, "batch_size": batch_size, "drop_last": drop_last, "world_size": ranks}
    sources = [headrace.batches(frame, rank=rank, **options) for rank in range(ranks)]
    shares = []
    for _ in range(2):
        epoch = [[batch.weight for batch in source] for source in sources]
        assert [len(own) for own in epoch] == [len(source) for source in sources] == [len(sources[0])] * ranks
        sizes = {len(batch) for own in epoch for batch in own}
        ids = np.concatenate([batch for own in epoch for batch in own])
        assert sizes == {batch_size} if drop_last else 0 < min(sizes) <= max(sizes) <= batch_size
        assert len(set(ids)) == len(ids) == (rows // ranks // batch_size * batch_size * ranks if drop_last else rows)
        shares.append(set(np.concatenate(epoch[0])))
    assert shares[0] != shares[1] or rows < 10


def test_ranks_share_the_test_rows_in_order():
    frame = table(5000)
    whole = np.concatenate([batch.dense for batch in headrace.batches(frame, "y", rows="test")])
    parts = [
        batch.dense for rank in range(3) for batch in headrace.batches(frame, "y", rows="test", rank=rank, world_size=3)
    ]
    np.testing.assert_array_equal(np.concatenate(parts), whole)


@pytest.mark.parametrize(
    "options",
    [{"rank": 2, "world_size": 2}, {"rank": 1}, {"world_size": 2}, {"rank": 0, "world_size": 3, "batch_size": 1}],
)
def test_ranks_that_cannot_be_served_are_an_error(options):
    with pytest.raises(headrace.UsageError, match="rank"):
        headrace.batches(table(1000), "y", split=0, **options)
