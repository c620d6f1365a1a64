"""Rebuild fasttext.bin and fasttext_vectors.json. Run it as a script where `fasttext` is."""

import json
import tempfile
from pathlib import Path

import fasttext

FOLDER = Path(__file__).parent
WORDS = ["rain", "Rain", "rainwater", "café", "cafés", "我", "喝茶", "绿茶", "a", "2024", "</s>"]

with tempfile.NamedTemporaryFile("w", encoding="utf-8") as text:
    text.write("the rain fell on the café\n我 喝茶 。\n" * 50)
    text.flush()
    options = {"dim": 4, "bucket": 101, "minn": 1, "maxn": 4, "minCount": 1, "thread": 12}
    model = fasttext.train_unsupervised(text.name, **options)
model.save_model(str(FOLDER / "fasttext.bin"))
vectors = {word: model.get_word_vector(word).tolist() for word in WORDS}
(FOLDER / "fasttext_vectors.json").write_text(
    json.dumps(vectors, ensure_ascii=False) + "\n", "utf-8"
)
