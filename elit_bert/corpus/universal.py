"""The tags and relations that Universal Dependencies, version 2, has for all languages."""

UNIVERSAL_TAGS = frozenset(
    {
        *("ADJ", "ADP", "ADV", "AUX", "CCONJ", "DET", "INTJ", "NOUN", "NUM", "PART", "PRON"),
        *("PROPN", "PUNCT", "SCONJ", "SYM", "VERB", "X"),
    }
)
FUNCTION_RELATIONS = frozenset({"aux", "case", "cc", "clf", "cop", "det", "mark"})
CONTENT_RELATIONS = frozenset(
    {
        *("acl", "advcl", "advmod", "amod", "appos", "ccomp", "compound", "conj", "csubj", "dep"),
        *("discourse", "dislocated", "expl", "fixed", "flat", "goeswith", "iobj", "list", "nmod"),
        *("nsubj", "nummod", "obj", "obl", "orphan", "parataxis", "reparandum", "root"),
        *("vocative", "xcomp"),
    }
)
RELATIONS = FUNCTION_RELATIONS | CONTENT_RELATIONS | {"punct"}
ENHANCED_RELATIONS = RELATIONS | {"ref"}


def main_relation(label: str) -> str:
    """The label without its subtypes."""
    return label.partition(":")[0]
