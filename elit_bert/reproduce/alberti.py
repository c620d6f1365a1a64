"""The parsers, tables and claims of Alberti et al. (2015)."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from elit_bert.reproduce.datasets import (
    BASELINE,
    DEVELOPMENT,
    IN_DOMAIN,
    LANGUAGES,
    UNION,
    UNION_DOMAINS,
    VARIANTS,
    WHOLE_LANGUAGES,
    WITHOUT_FEATS,
    WSJ,
    Dataset,
    Recipe,
    Variant,
)
from elit_bert.reproduce.paper_tables import (
    PaperTable,
    PublishedTable,
    Row,
    TableColumn,
    checks_of,
    published,
)
from elit_bert.reproduce.profiles import Profile
from elit_bert.reproduce.results import AS_BIAFFINE, ON_SOFTMAX, TAGS
from elit_bert.reproduce.statistics import Check, Claim, is_small, scaled
from elit_bert.reproduce.study import Study

NEURAL = Variant("neural", "Neural", words=True, bert=False)
LINEAR = Variant("linear", "Linear", words=True, bert=False)
WITH_BERT = Variant("neural_bert", "Neural + BERT", words=True, bert=True)
_WITHOUT_MORPHOLOGY = ("zh", "en")  # as in CoNLL 2009

_ATTACHMENT = ("uas", "las")


class Design(NamedTuple):
    """One of the parsers that the paper compares; by default its full model."""

    variant: Variant = NEURAL
    integrated: bool = True
    morph: bool = True  # in the languages that have it
    ktags: bool = True
    swap: bool = True  # in Czech, the one language where the paper uses it
    units: int | None = None  # in each hidden layer; by default the profile's

    def recipe(self, profile: Profile, dataset: Dataset) -> Recipe:
        """Return the design's recipe. Designs that are equal on this corpus share one."""
        if dataset in WITHOUT_FEATS and self == PLAIN._replace(morph=True):
            return PLAIN.recipe(profile, dataset)
        is_of_seven = any(dataset in choice for choice in LANGUAGES.values())
        is_conll09 = is_of_seven or any(dataset in choice for choice in WHOLE_LANGUAGES.values())
        is_open = not dataset.is_papers_own
        switches = {
            "morph": self.morph and dataset.language not in _WITHOUT_MORPHOLOGY,
            "ktags": self.ktags,
            "swap": self.swap and dataset.language == "cs",
        }
        settings: dict[str, Any] = {
            **{f"transition.{name}": is_on for name, is_on in switches.items()},
            "transition.model": "linear" if self.variant == LINEAR else "neural",
            "transition.integrated": self.integrated,
            "transition.tagger_odds": 0.0,  # Only the linear parser could read them.
            # Some of the stand-ins have no XPOS.
            "transition.tags": "upos" if is_open and (is_of_seven or dataset in UNION) else "xpos",
            "training.scorer": "conll09" if is_conll09 else "ptb",
        }
        if dataset in WITHOUT_FEATS:
            settings["transition.morph"] = False
        if self.variant.bert:  # the vectors that the biaffine parser reads
            biaffine = profile.config(Recipe("tree", dataset, self.variant), 1)
            settings["inputs.layers"] = biaffine.inputs.layers
        words = ["integrated" if self.integrated else "pipelined"]
        words += [name for name, is_on in switches.items() if is_on]
        recipe = Recipe("transition", dataset, self.variant).changed("-".join(words), settings)
        usual = profile.config(recipe, 1).transition
        if self.units is None or self.units == usual.first_size == usual.second_size:
            return recipe
        sizes = dict.fromkeys(("transition.first_size", "transition.second_size"), self.units)
        return recipe.changed(f"units{self.units}", sizes)


FULL = Design()
PIPELINED = Design(integrated=False)
PLAIN = Design(integrated=False, morph=False, ktags=False)
LINEAR_PIPELINED = PLAIN._replace(variant=LINEAR)
LINEAR_INTEGRATED = LINEAR_PIPELINED._replace(integrated=True)


def _rows(
    study: Study, columns: Sequence[TableColumn], seeds: tuple[int, ...], **rows: tuple[str, Design]
) -> dict[str, Row]:
    """Build the rows from a title and a design for each published key."""
    datasets = [dataset for column in columns for dataset in column.datasets]
    return {
        key: Row(title, {d: design.recipe(study.profile, d) for d in datasets}, seeds)
        for key, (title, design) in rows.items()
    }


def _languages(study: Study) -> dict[str, Dataset]:
    return {title: study.choose(*choice) for title, choice in LANGUAGES.items()}


def _attachment(dataset: Dataset, opening: str = "", test: str = IN_DOMAIN) -> list[TableColumn]:
    """Build the columns UAS and LAS, with `opening` before their titles."""
    titles = {metric: f"{opening} {metric.upper()}".lstrip() for metric in _ATTACHMENT}
    return [TableColumn(title, title, metric, (dataset,), test) for metric, title in titles.items()]


def table1(study: Study) -> list[PaperTable]:
    """Build Table 1: the ablation of morphology, the k best tags and integrated tagging."""
    columns = [
        TableColumn(title, title, "las", (d,), DEVELOPMENT if d.is_papers_own else IN_DOMAIN)
        for title, d in _languages(study).items()
    ]
    rows = _rows(
        study,
        columns,
        study.seeds,
        plain=("Pipelined baseline", PLAIN),
        morph=("Pipelined +morph", PIPELINED._replace(ktags=False)),
        ktags=("Pipelined +morph +ktags", PIPELINED),
        integrated_morph=("Integrated +morph", FULL._replace(ktags=False)),
        integrated=("Integrated +morph +ktags", FULL),
    )
    notes = ["Chinese and English get no morphology, as in the paper."]
    if any(column.datasets[0] in WITHOUT_FEATS for column in columns):
        notes.append("The Japanese stand-in has no FEATS, so it gets none either.")
    if any(column.test == IN_DOMAIN for column in columns):
        notes.append(
            "The paper scores its dev files. A stand-in is scored on its test file, since its dev "
            "part may be tiny and has chosen the checkpoint."
        )
    return [PaperTable("alberti1", "Table 1", published("alberti1"), rows, columns, notes=notes)]


def table2(study: Study) -> list[PaperTable]:
    """Build Table 2: the tagging accuracy of the CRF and of the integrated parsers."""
    columns = [TableColumn(title, title, TAGS, (d,)) for title, d in _languages(study).items()]
    rows = _rows(
        study,
        columns,
        study.seeds,
        crf=("CRF (k = 1)", LINEAR_PIPELINED),
        linear=("Linear (k = 4)", LINEAR_INTEGRATED),
        neural=("Neural (k = 4)", FULL),
    )
    notes = [
        "The CRF takes no seed, so its score does not vary.",
        "The linear templates see the CRF's confidence only coarsely. On a small corpus they may "
        "therefore break more tags than they correct.",
    ]
    return [PaperTable("alberti2", "Table 2", published("alberti2"), rows, columns, notes=notes)]


def table3(study: Study) -> list[PaperTable]:
    """Build Table 3 as two tables, LAS and UAS, since fourteen columns are too wide for one."""
    tables, theirs = [], published("alberti3")
    for metric in ("LAS", "UAS"):
        columns = [
            TableColumn(title, f"{title} {metric}", metric.lower(), (dataset,))
            for title, dataset in _languages(study).items()
        ]
        rows = _rows(
            study,
            columns,
            study.seeds,
            linear=("Pipelined linear", LINEAR_PIPELINED),
            neural=("Pipelined neural", PIPELINED),
            integrated_linear=("Integrated linear", LINEAR_INTEGRATED),
            integrated=("Integrated neural", FULL),
        )
        name, title = f"alberti3-{metric.lower()}", f"Table 3, {metric}"
        notes = [
            "The neural rows are the full model, with morph and ktags. The linear templates read "
            "no FEATS, so the neural parser with the same inputs is Table 1's pipelined baseline."
        ]
        tables.append(PaperTable(name, title, theirs, rows, columns, notes=notes))
    return tables


def whole_corpora(study: Study) -> list[PaperTable]:
    """Build Table 3's LAS, Table 2 and a control, on two corpora that no profile cuts."""
    languages = {title: study.choose(*choice) for title, choice in WHOLE_LANGUAGES.items()}
    las = [TableColumn(title, f"{title} LAS", "las", (d,)) for title, d in languages.items()]
    tags = [TableColumn(title, title, TAGS, (d,)) for title, d in languages.items()]
    parsers = _rows(
        study,
        las,
        study.seeds,
        neural=("Pipelined neural", PIPELINED),
        integrated_linear=("Integrated linear", LINEAR_INTEGRATED),
        integrated=("Integrated neural", FULL),
    )
    taggers = _rows(
        study,
        tags,
        study.seeds,
        crf=("CRF (k = 1)", PIPELINED),  # A pipelined parser keeps the CRF's tags.
        linear=("Linear (k = 4)", LINEAR_INTEGRATED),
        neural=("Neural (k = 4)", FULL),
    )
    parsing, tagging = (published(key).of_the_authors() for key in ("alberti3", "alberti2"))
    return [
        PaperTable("alberti-whole-las", "Whole corpora, LAS", parsing, parsers, las),
        PaperTable("alberti-whole-tags", "Whole corpora, tagging accuracy", tagging, taggers, tags),
        *(_perceptron_control(study, dataset) for dataset in languages.values()),
    ]


def _perceptron_control(study: Study, dataset: Dataset) -> PaperTable:
    """Build a table of both neural parsers, each without and with its structured perceptron."""
    columns, rows = _attachment(dataset), {}
    for key, design in (("pipelined", PIPELINED), ("integrated", FULL)):
        recipes, softmax = {dataset: design.recipe(study.profile, dataset)}, key + ON_SOFTMAX
        title = key.capitalize()
        rows[softmax] = Row(f"{title}, on the softmax", recipes, study.seeds, suffix=ON_SOFTMAX)
        rows[key] = Row(f"{title}, with the perceptron", recipes, study.seeds, against=softmax)
    name, title = f"alberti-perceptron-{dataset.language}", f"The perceptron on {dataset.title}"
    notes = [
        "This control is not in the paper. Each pair of rows has the same networks and beam. A "
        "run keeps its perceptron only if dev prefers it, so the two scores may be equal."
    ]
    return PaperTable(name, title, PublishedTable(), rows, columns, columns[-1], notes)


def table4(study: Study) -> list[PaperTable]:
    """Build Table 4: the full model on the WSJ, or on its stand-in."""
    columns = _attachment(study.choose(*WSJ))
    rows = _rows(study, columns, study.single_seeds, full=("Integrated neural", FULL))
    return [PaperTable("alberti4", "Table 4", published("alberti4"), rows, columns)]


def table5(study: Study) -> list[PaperTable]:
    """Build Table 5: the full model on three English domains."""
    dataset = study.choose(*UNION)
    domains = UNION_DOMAINS.items()
    columns = [column for test, title in domains for column in _attachment(dataset, title, test)]
    rows = _rows(study, columns, study.single_seeds, full=("Integrated neural", FULL))
    tests = "UD English PUD stands in for News, EWT's test file for Web, and Atis's for QTB."
    notes = [] if dataset.is_papers_own else [tests]
    return [PaperTable("alberti5", "Table 5", published("alberti5"), rows, columns, notes=notes)]


def _one_change(
    study: Study, name: str, title: str, language: str, **ways: tuple[str, Design]
) -> PaperTable:
    """Build a table of two designs, with the gain of the second over the first."""
    columns = _attachment(_languages(study)[language])
    rows = _rows(study, columns, study.seeds, **ways)
    without, changed = rows
    rows[changed] = rows[changed]._replace(against=without)
    return PaperTable(name, title, published(name), rows, columns, gain_in=columns[-1])


def size_and_swap(study: Study) -> list[PaperTable]:
    """Build tables for two gains that the paper gives in its text: network size, and swap."""
    sizes = {"small": ("200 units", Design(units=200)), "large": ("1024 units", Design(units=1024))}
    systems = {"lifted": ("Without swap", Design(swap=False)), "swap": ("With swap", FULL)}
    return [
        _one_change(study, "alberti-size", "Network size in German", "Ge", **sizes),
        _one_change(study, "alberti-swap", "Swap in Czech", "Cz", **systems),
    ]


def both_papers(study: Study) -> list[PaperTable]:
    """Build a table of both papers' parsers on one test set, under He and Choi's scorer."""
    dataset, biaffine = study.choose(*WSJ), study.profile.corpora.trees["en"]
    columns = _attachment(dataset)
    transition = _rows(
        study,
        columns,
        study.single_seeds,
        full=("Transition", FULL),
        bert=("Transition + BERT", Design(WITH_BERT)),
    )
    rows = {key: row._replace(suffix=AS_BIAFFINE) for key, row in transition.items()}
    rows["bert"] = rows["bert"]._replace(against="full")
    notes = ["Every row is scored with `conllx` here, which leaves out other words than `ptb`."]
    if biaffine.is_papers_own != dataset.is_papers_own:
        notes.append("The biaffine rows of this profile need the Penn Treebank.")
    else:
        for variant in VARIANTS:
            recipes = {dataset: Recipe("tree", biaffine, variant)}
            against = BASELINE.key if variant.bert else None
            rows[variant.key] = Row(f"Biaffine {variant.title}", recipes, study.seeds, against)
    return [
        PaperTable(
            "both-parsers", "Both parsers", PublishedTable(), rows, columns, columns[-1], notes
        )
    ]


def list_claims(study: Study) -> list[Claim]:
    """List the paper's claims, in the order in which the report numbers them."""
    return [*_parsers(study), *_features(study), *_tagging(study), *_single_languages(study)]


def _on_whole_corpora(study: Study) -> tuple[PaperTable, PaperTable]:
    """Return the tables of LAS and of tagging that test the claims about integrated tagging.

    Its gains cannot show on a small corpus. So these are Tables 3 and 2 only if the profile reads
    all of the seven languages' training data.
    """
    (parsing, _), (tagging,) = table3(study), table2(study)
    if any(study.profile.sizes_of(dataset).train_words for dataset in tagging.datasets):
        parsing, tagging, *_ = whole_corpora(study)
    return parsing, tagging


def _parsers(study: Study) -> list[Claim]:
    final, _ = table3(study)
    whole, _ = _on_whole_corpora(study)
    over_linear = [("neural", "linear"), ("integrated", "integrated_linear")]
    return [
        Claim(
            "The neural parser, with its extra inputs, beats the linear one",
            "§3.2, Table 3",
            "The full neural parser is ahead of its linear counterpart in every language, both "
            "pipelined and integrated. The gaps are in LAS. The neural parser also has "
            "morphology and the k best tags, which the linear templates do not read.",
            checks_of(final, over_linear, final.columns),
        ),
        Claim(
            "Integrated tagging helps parsing",
            "§2.3, Table 3",
            "The integrated full model is the best in five of seven languages. Table 1's numbers "
            "for it are missing, so the gap is Table 3's integrated minus pipelined neural LAS, "
            "as a mean over the languages. A profile that cuts the seven corpora tests this, and "
            "the claims about tagging, on the whole of the Chinese and English ones.",
            checks_of(whole, [("integrated", "neural")], whole.columns),
        ),
    ]


def _features(study: Study) -> list[Claim]:
    (ablation,) = table1(study)
    pipelined = checks_of(ablation, [("ktags", "morph")], ablation.columns)
    integrated = checks_of(ablation, [("integrated", "integrated_morph")], ablation.columns)
    what = "Gain from ktags when integrated minus gain when pipelined"
    return [
        Claim(
            "Morphology helps",
            "§2.2, Table 1",
            "Predicted morphological features raise the pipelined parser's LAS. The gap is a mean "
            "over the languages that have such features.",
            checks_of(ablation, [("morph", "plain")], ablation.columns),
        ),
        Claim(
            "The k best tags change the pipelined parser only a little",
            "§2.2, Table 1",
            "The paper reports modest gains and modest losses, the largest being 0.54. The gap "
            "is LAS with ktags minus without, as a mean over the languages, and should be small.",
            pipelined,
            is_small,
        ),
        Claim(
            "The k best tags help more in the integrated parser",
            "§2.2, §2.3, Table 1",
            "The gap is their gain in the integrated parser minus their gain in the pipelined "
            "one, as a mean over the languages. The paper's numbers for it are missing.",
            [
                Check(one.place, what, [*one.terms, *scaled(other.terms, -1)], None)
                for one, other in zip(integrated, pipelined, strict=True)
            ],
        ),
    ]


def _tagging(study: Study) -> list[Claim]:
    _, tagging = _on_whole_corpora(study)
    return [
        Claim(
            "The integrated neural parser tags better than the CRF",
            "§3.2, Table 2",
            "It improves on its own first-stage tagger in every language, by 0.3 to 1.4.",
            checks_of(tagging, [("neural", "crf")], tagging.columns),
        ),
        Claim(
            "The integrated linear parser tags better than the CRF",
            "§3.2, Table 2",
            "The paper's table has it ahead in every language, by less than the neural parser.",
            checks_of(tagging, [("linear", "crf")], tagging.columns),
        ),
        Claim(
            "The neural parser tags better than the linear one",
            "§3.2, Table 2",
            "The paper says that the neural parser always gains more over the CRF.",
            checks_of(tagging, [("neural", "linear")], tagging.columns),
        ),
    ]


def _single_languages(study: Study) -> list[Claim]:
    size, swap = size_and_swap(study)
    return [
        Claim(
            "1024 hidden units beat 200, in German",
            "§3.1",
            "The paper calls network size critical, and gives German as its largest gain in LAS.",
            checks_of(size, [("large", "small")], size.columns[-1:]),
        ),
        Claim(
            "The swap transition helps Czech",
            "§3.2",
            "Czech is the one language where the paper uses swap. The gap is in LAS.",
            checks_of(swap, [("swap", "lifted")], swap.columns[-1:]),
        ),
    ]
