"""How the families of encoders differ. Their layers are all BERT's."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple


class TokenizerClass(NamedTuple):
    """What transformers builds for a checkpoint that has no `tokenizer.json`."""

    splitter: Literal["wordpiece", "byte-bpe", "sentencepiece"] | None
    files: tuple[str, ...]
    special_pieces: tuple[str, str, str]  # the unknown, the first and the last
    leading_pieces: tuple[str, ...] = ()  # They stand before sentencepiece's own entries,
    replaced_pieces: int = 0  # and in place of this many.


_ANGLED, _SENTENCEPIECE = ("<unk>", "<s>", "</s>"), ("sentencepiece.bpe.model",)
_WORDPIECE = TokenizerClass("wordpiece", ("vocab.txt",), ("[UNK]", "[CLS]", "[SEP]"))
_READY_MADE = TokenizerClass(None, ("tokenizer.json",), _ANGLED)

# By `tokenizer_class` in a checkpoint's settings, without a final "Fast".
TOKENIZER_CLASSES = {
    "BertTokenizer": _WORDPIECE,
    "DistilBertTokenizer": _WORDPIECE,
    "ElectraTokenizer": _WORDPIECE,
    "RobertaTokenizer": TokenizerClass("byte-bpe", ("vocab.json", "merges.txt"), _ANGLED),
    "XLMRobertaTokenizer": TokenizerClass(
        "sentencepiece",
        _SENTENCEPIECE,
        _ANGLED,
        leading_pieces=("<s>", "<pad>", "</s>", "<unk>"),
        replaced_pieces=3,
    ),
    "CamembertTokenizer": TokenizerClass(
        "sentencepiece",
        _SENTENCEPIECE,
        _ANGLED,
        leading_pieces=("<s>NOTUSED", "<pad>", "</s>NOTUSED", "<unk>", "<unk>NOTUSED"),
        replaced_pieces=1,
    ),
    "PreTrainedTokenizer": _READY_MADE,
    "TokenizersBackend": _READY_MADE,
}


class Family(NamedTuple):
    hub_owner: str  # of the models whose short names begin with the family's
    weight_prefix: str
    tokenizer_class: str  # where a checkpoint names none
    counts_positions_after_padding: bool = False
    has_token_types: bool = True
    has_narrow_embeddings: bool = False  # They may be of `embedding_size`, and then projected.
    settings_in_berts_words: Mapping[str, str] = {}
    weights_in_berts_words: Mapping[str, str] = {}  # parts of their names


# By `model_type` in a checkpoint's settings.
FAMILIES = {
    "bert": Family("google-bert", "bert.", "BertTokenizer"),
    "roberta": Family(
        "FacebookAI", "roberta.", "RobertaTokenizer", counts_positions_after_padding=True
    ),
    "xlm-roberta": Family(
        "FacebookAI", "roberta.", "XLMRobertaTokenizer", counts_positions_after_padding=True
    ),
    "camembert": Family(
        "almanach", "roberta.", "CamembertTokenizer", counts_positions_after_padding=True
    ),
    "electra": Family("google", "electra.", "ElectraTokenizer", has_narrow_embeddings=True),
    "distilbert": Family(
        "distilbert",
        "distilbert.",
        "DistilBertTokenizer",
        has_token_types=False,
        settings_in_berts_words={
            "dim": "hidden_size",
            "hidden_dim": "intermediate_size",
            "n_layers": "num_hidden_layers",
            "n_heads": "num_attention_heads",
            "activation": "hidden_act",
        },
        weights_in_berts_words={
            "transformer.layer": "encoder.layer",
            "attention.q_lin": "attention.self.query",
            "attention.k_lin": "attention.self.key",
            "attention.v_lin": "attention.self.value",
            "attention.out_lin": "attention.output.dense",
            "sa_layer_norm": "attention.output.LayerNorm",
            "ffn.lin1": "intermediate.dense",
            "ffn.lin2": "output.dense",
            "output_layer_norm": "output.LayerNorm",
        },
    ),
}


def model_type(config: Mapping[str, Any]) -> str:
    return str(config.get("model_type", "bert"))
