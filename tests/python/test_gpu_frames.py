"""cuDF needs a GPU, so a stand-in has the few members that headrace uses, and behaves as cuDF's documents say."""

import sys
import types

import pyarrow as pa
import pytest
from support import table

import headrace


class DataFrame:
    largest_copy = 0

    def __init__(self, frame):
        self._frame, self.index, self.columns = frame, frame.index, frame.columns

    def __len__(self):
        return len(self._frame)

    def __getitem__(self, rows):
        return DataFrame(self._frame.iloc[rows])

    @property
    def iloc(self):
        return self

    def reset_index(self, level):
        return DataFrame(self._frame.reset_index(level=level))

    def to_arrow(self, preserve_index):
        DataFrame.largest_copy = max(DataFrame.largest_copy, len(self))
        cells = pa.Table.from_pandas(self._frame, preserve_index=preserve_index)
        columns = [pa.nulls(len(self)) if column.null_count == len(self) else column for column in cells.columns]
        return pa.table(columns, cells.column_names)


@pytest.fixture(autouse=True)
def cudf(monkeypatch):
    monkeypatch.setitem(sys.modules, "cudf", types.SimpleNamespace(DataFrame=DataFrame))


def test_a_gpu_frame_comes_in_slices_and_gives_the_model_of_its_rows():
    frame = table(400_000).set_index("count")
    frame.iloc[:200_000, frame.columns.get_loc("city")] = None
    options = {"target": "y", "model": "linear", "epochs": 1}
    found, expected = (headrace.train(data, **options) for data in (DataFrame(frame), frame))
    assert found.predict(frame).equals(expected.predict(frame))
    assert DataFrame.largest_copy < len(frame) / 2
