"""The index links every day and unit that share an id."""

import tempfile
from pathlib import Path
from unittest.mock import patch
from uuid import uuid4

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from scorewatch.warehouse import id_index
from scorewatch.warehouse.id_index import TAGS

HASHES = [0, 1, 2**20, 2**47, 2**48 - 2, 2**48 - 1]
shards = st.lists(
    st.sets(st.tuples(st.sampled_from(HASHES), st.sampled_from([0, 1, 2, 3, TAGS - 1])), min_size=1),
    min_size=1,
    max_size=3,
)


def linked(predictions, outcomes):
    def written(entries):
        values = np.array([hashed * TAGS + tag for hashed, tag in entries], np.uint64)
        [file], _ = id_index.write_shards([values], len(values), lambda: Path(folder, uuid4().hex))
        return file

    with tempfile.TemporaryDirectory() as folder:
        return set(id_index.link(list(map(written, predictions)), list(map(written, outcomes))).rows())


@given(shards, shards)
def test_links_are_those_of_equal_hashes_and_more_only_for_busy_ids(predictions, outcomes):
    units = [(hashed, i * TAGS + tag) for i, shard in enumerate(outcomes) for hashed, tag in shard]
    expected = {(day, unit) for own, day in set().union(*predictions) for hashed, unit in units if hashed == own}
    with patch.object(id_index, "MOST_PAIRS_PER_ID", 10**6):
        assert linked(predictions, outcomes) == expected
    with patch.object(id_index, "MOST_PAIRS_PER_ID", 3):
        assert linked(predictions, outcomes) >= expected
