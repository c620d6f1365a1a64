import numpy as np

from elit_bert.storage.arrays import load_arrays, save_arrays


def test_equal_arrays_give_equal_files(tmp_path):
    arrays, path = {"b": np.arange(3), "a": np.eye(2, dtype=np.float16)}, tmp_path / "arrays"
    contents = set()
    for _ in range(20):
        save_arrays(path, arrays, {"word": "café"})
        contents.add(path.read_bytes())
    loaded, notes = load_arrays(path)
    assert len(contents) == 1 and notes == {"word": "café"}
    np.testing.assert_equal(loaded, arrays)
