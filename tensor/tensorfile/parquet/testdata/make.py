"""Writes the test files beside this script. It needs pyarrow and pandas."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

here = Path(__file__).parent
n = np.arange(10)
vectors = np.arange(30).reshape(10, 3) / 2
rows = vectors.tolist()
table = pa.table(
    {
        "id": n + 2**53,
        "text": list("abcdefghij"),
        "fixed": pa.array(rows, pa.list_(pa.float32(), 3)),
        "list": rows,
        "half": pa.FixedSizeListArray.from_arrays(vectors.astype("float16").ravel(), 3),
        "small": (n - 5).astype("int8"),
        "odd": n % 2 == 1,
        "day": pa.array(n.astype("int32"), pa.date32()),
        "price": pa.array(n.tolist(), pa.decimal128(5, 2)),
        "gap": [None if i == 7 else i for i in range(10)],
        "holed": [*rows[:6], [1, None, 2], *rows[7:]],
        "ragged": [*rows[:9], [1]],
    }
)
small = {"store_schema": False, "write_statistics": False, "row_group_size": 6}
pq.write_table(table, here / "snappy.parquet", compression="snappy", store_decimal_as_integer=True, **small)
table = table.select(["id", "text", "fixed", "small", "odd"])
pages = {"use_dictionary": False, "data_page_size": 1, "write_batch_size": 4}
pq.write_table(table, here / "zstd.parquet", compression="zstd", data_page_version="2.0", **small, **pages)
pq.write_table(table, here / "gzip.parquet", compression="gzip", **small, **pages)
pd.DataFrame({"x": [0.5, 1.5], "y": [3, 4]}, index=pd.Index([7, 2], name="key")).to_parquet(here / "pandas.parquet")
