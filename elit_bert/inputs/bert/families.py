"""How the families of encoders differ. Their layers are all BERT's."""

from typing import Literal, NamedTuple


class Family(NamedTuple):
    hub_owner: str  # of the models whose short names begin with the family's
    weight_prefix: str
    vocabulary: tuple[str, ...]  # its own files
    splitter: Literal["wordpiece", "byte-bpe", "sentencepiece"]
    special_pieces: tuple[str, str, str]  # the unknown, the first and the last
    counts_positions_after_padding: bool


# By `model_type` in a checkpoint's settings.
FAMILIES = {
    "bert": Family(
        hub_owner="google-bert",
        weight_prefix="bert.",
        vocabulary=("vocab.txt",),
        splitter="wordpiece",
        special_pieces=("[UNK]", "[CLS]", "[SEP]"),
        counts_positions_after_padding=False,
    ),
    "roberta": Family(
        hub_owner="FacebookAI",
        weight_prefix="roberta.",
        vocabulary=("vocab.json", "merges.txt"),
        splitter="byte-bpe",
        special_pieces=("<unk>", "<s>", "</s>"),
        counts_positions_after_padding=True,
    ),
    "xlm-roberta": Family(
        hub_owner="FacebookAI",
        weight_prefix="roberta.",
        vocabulary=("sentencepiece.bpe.model",),
        splitter="sentencepiece",
        special_pieces=("<unk>", "<s>", "</s>"),
        counts_positions_after_padding=True,
    ),
}
