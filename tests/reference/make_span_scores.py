"""Rebuild span_scores.json: damaged label sequences, and what seqeval makes of them."""

import json
import random
from pathlib import Path

from seqeval.metrics import classification_report


def damaged(labels, letters, share):
    others = ["O", *(f"{letter}-{kind}" for letter in letters for kind in ("PER", "work-of-art"))]
    return [random.choice(others) if random.random() < share else label for label in labels]


if __name__ == "__main__":
    random.seed(0)
    cases = {}
    for letters in ("I", "BI", "BIES"):
        gold = [damaged(["O"] * random.randint(1, 9), letters, 0.8) for _ in range(40)]
        system = [damaged(labels, letters, 0.3) for labels in gold]
        report = classification_report(gold, system, output_dict=True)
        cases[letters] = {
            "gold": [" ".join(labels) for labels in gold],
            "system": [" ".join(labels) for labels in system],
            "scores": {
                kind: [100 * report[kind][name] for name in ("precision", "recall", "f1-score")]
                for kind in ("micro avg", "PER", "work-of-art")
            },
        }
    Path(__file__).with_name("span_scores.json").write_text(json.dumps(cases) + "\n")
