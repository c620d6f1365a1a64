"""Every setting, with its type, its default and its description.

docs/settings.md is generated from the descriptions. A task's presets change the defaults. A model
stores all its settings, so a new setting needs the default that keeps older models as they were.
"""

import difflib
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from elit_bert.errors import InputError

MAX_BEAM = 1024
Settings = dict[str, Any]  # by `section.name`
Rate = Annotated[float, Field(ge=0, lt=1)]
Positive = Annotated[int, Field(gt=0)]
Natural = Annotated[int, Field(ge=0)]
Record = TypeVar("Record", bound=BaseModel)


class _Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False
    )


class InputConfig(_Section):
    """What a model reads of each word."""

    bert: str = "auto"
    """The transformer: a name on the Hugging Face hub, a folder, `none`, or `auto` to choose by the
    language. The same as `--bert`."""
    language: str = "auto"
    """The corpus's language, which `auto` detects. The same as `--language`."""
    layers: str = "middle"
    """The transformer's layers to average: `last`, `middle` (5 to 8 of 12), `inner` (3 to 10),
    `upper` (5 to 12), or numbers such as `8`, `-2`, `5-8` and `4,8`. Higher layers are not run."""
    mix_layers: bool = False
    """Learn the weights of that average. Each layer is then cached on its own."""
    int8: bool = False
    """Run the transformer with 8-bit integers. The same as `--int8`."""
    int8_prediction: bool | Literal["auto"] = False
    """Train with floats, but predict with 8-bit integers where ONNX Runtime runs the transformer
    on a CPU. `auto` does with RoBERTa-base, which is known to lose at most 0.1 LAS."""
    standardize: bool = False
    """Give each feature of the frozen vectors mean 0 and deviation 1 on the training data."""
    pooling: str = "average"
    """A word's vector is the `average` of its subwords' vectors, or the `last` one's."""
    plain_forms: bool = False
    """Read words in NFC, with straight quotes and without ligatures or invisible characters."""
    words: bool = True
    """`false` drops the word embeddings, the static vectors and the spelling."""
    word_key: Literal["form", "lemma", "lowercase"] = "form"
    """What is looked up for a word: its `form`, its `lowercase` form, or its lower-cased
    `lemma`."""
    vectors: str = "none"
    """A file of static word vectors, or `none`. The same as `--vectors`."""
    flair_forward: str = "none"
    """Flair's forward character model, or `none`. `--flair` sets it."""
    flair_backward: str = "none"
    """Flair's backward character model, or `none`. `--flair` sets it."""
    scale_vectors: bool = False
    """Divide the static vectors by their standard deviation."""
    word_size: Positive = 100
    """Width of the learned word embeddings."""
    min_count: Positive = 2
    """How often a word must occur in the training data to get an embedding."""
    unknown_rate: Rate = 0.0
    """Share of the words that training replaces by the unknown word."""
    spelling_size: Natural = 0
    """Width of each of six embeddings of a word's shape and affixes; 0 for none."""
    character_size: Natural = 0
    """Units in each of two LSTMs that read a word's first and last eight characters; 0 for none."""
    hint_size: Natural = 0
    """Width of each hint from the segmenter's lexicon; 0 for none. Other tasks must leave it 0."""
    tags: Literal["none", "auto", "upos", "xpos", "both"] = "none"
    """The tags that a parser reads as input. `auto` is XPOS if the corpus has it, and else UPOS."""
    tag_size: Positive = 100
    """Width of a tag's embedding."""
    given_size: Natural = 0
    """Width of a joint model's embedding of the tags and features that `--keep-existing` gives it;
    0 for none."""
    reread_tags: bool = False
    """With `inputs.given_size`, read each sentence a second time before parsing it, with the
    model's own tags and features as the given ones."""
    token_dropout: Rate = 0.0
    """Dropout of a word's whole vector and, separately, of its tag's."""


class EncoderConfig(_Section):
    """The BiLSTM, and the layers before and after it."""

    input_dropout: Rate = 0.0
    """Dropout of the inputs, with one mask for each sentence."""
    projection: Natural | Literal["square"] = 0
    """Width of a linear layer before the BiLSTM: a number, `square` for the inputs' own width, or 0
    for none."""
    layers: Positive = 2
    """Number of BiLSTM layers."""
    size: Positive = 200
    """Units in each direction of a BiLSTM layer."""
    dropout: Rate = 0.0
    """Dropout after each BiLSTM layer, with one mask for each sentence."""
    recurrent_dropout: Rate = 0.0
    """Dropout of the LSTM's state between words."""
    residual: bool = False
    """Each BiLSTM layer adds its input to its output, with a layer norm before and after the stack.
    The projection is then twice `encoder.size`."""
    bert_after_layer: Natural = 0
    """BERT's vectors join after this many BiLSTM layers (He and Choi's F^h); 0 for at the input."""
    tagging_size: Natural = 0
    """Width of a hidden layer for tags, FEATS and lemmas, which reads a word's inputs and its
    BiLSTM state; 0 for none."""
    attention_size: Natural = 0
    """Width of the queries and keys of a self-attention layer, whose output replaces the BiLSTM's;
    0 for none."""
    init: Literal["uniform", "orthonormal"] = "uniform"
    """How the LSTMs' weights are initialized."""


class HeadConfig(_Section):
    """The task heads: which columns they learn, their sizes, their losses and their decoding."""

    columns: Literal["all", "finest", "upos", "xpos", "ner", "chunk", "none"] = "all"
    """The tags to learn: `all`, `upos`, `xpos`, `finest` (XPOS if present), or for a joint model
    `none`. For spans, `ner` or `chunk`."""
    lemmas: bool | Literal["auto"] = False
    """Learn lemmas; `auto` does if the corpus has them."""
    lexicon: bool = True
    """Keep the training data's forms, the rare ones as hashes, and use them for lemmas."""
    plain_lemmas: bool | Literal["auto"] = "auto"
    """Lemmas have straight quotes where their words have typographic ones; `auto` follows the
    corpus."""
    feats: bool | Literal["auto"] = "auto"
    """Learn FEATS; `auto` does if the corpus has them."""
    tree: bool | Literal["auto"] = "auto"
    """Learn dependency trees; `auto` does if the corpus has them."""
    graph: bool | Literal["auto"] = "auto"
    """Learn dependency graphs; `auto` does if the corpus has them."""
    spans: bool | Literal["auto"] = "auto"
    """Learn entities and chunks in a joint model; `auto` does if the corpus has them."""
    transition_deviation: Annotated[float, Field(ge=0)] = 0.0
    """Standard deviation of the CRF's initial weights."""
    arc_size: Positive = 500
    """Width of the MLPs that score arcs."""
    distances: bool = False
    """Also score an arc by its direction and its length."""
    label_size: Positive = 100
    """Width of the MLPs that score arc labels."""
    label_product: Literal["outer", "elementwise"] = "outer"
    """The label scorer reads the `outer` product of two words' features, as in the paper, or the
    cheaper `elementwise` product."""
    dropout: Rate = 0.0
    """Dropout after the parser's MLPs."""
    loss_mean: Literal["word", "sentence", "pair"] = "word"
    """Average the loss over each `word`, each `sentence` (tagger), or each candidate `pair` of
    words (graph)."""
    child_size: Natural = 0
    """Width of a summary of each word's children, which the label scorer reads; 0 for none."""
    split_subtypes: bool = False
    """Score a label such as `obl:in` as `obl` plus `in`."""
    single_relations: bool = False
    """Give no head two dependents of a relation, such as two subjects, if the training data
    practically never does."""
    ranking_weight: Annotated[float, Field(ge=0)] = 0.0
    """Weight of a softmax loss over each word's heads, which is added to the graph's sigmoid
    loss."""
    edge_bias: float = 0.0
    """A constant that is added to each edge's score. A negative one makes edges unlikely at
    first."""
    extra_head_margin: Annotated[float, Field(ge=0)] = 0.0
    """With `head.attach_all`, the score that each further head of a word must exceed."""
    attach_all: bool | Literal["auto"] = False
    """Give every word of a graph its best head; `auto` does if over 99% of the training words have
    one."""
    abbreviations: str = ""
    """Abbreviations that the treebank lacks, with spaces between them."""
    scheme: Literal["auto", "iob1", "bio", "ioe", "bioes", "bilou", "bmes"] = "auto"
    """The scheme in which span labels are written; `auto` follows the corpus."""
    span_bias: float = 0.0
    """Added to the score of each span in prediction. A higher one trades precision for recall."""


class TransitionConfig(_Section):
    """Alberti et al.'s transition parser."""

    model: Literal["neural", "linear"] = "neural"
    """The paper's `neural` network, or its `linear` baseline."""
    integrated: bool = True
    """Each shift chooses among the tagger's four likeliest tags; `false` takes its best."""
    swap: bool | Literal["auto"] = False
    """Add the swap transition, for non-projective trees; `auto` does if they are over 15% of the
    training trees."""
    tags: Literal["auto", "upos", "xpos"] = "auto"
    """The column to tag; `auto` is XPOS if the corpus has it."""
    clusters: str = "auto"
    """The tagger's word clusters: `none`, a file of Brown clusters (`bits word count`) or of `word
    cluster` lines, or `auto` for k-means on `--vectors` or else on the training text."""
    folds: Annotated[int, Field(ge=2)] = 5
    """Folds of the jackknife that tags the training data."""
    tagger_epochs: Positive = 8
    """Epochs of each CRF tagger."""
    morph: bool | Literal["auto", "predicted"] = "auto"
    """`predicted` reads the parser's own FEATS, weighted by their probabilities. `true` reads the
    FEATS column (Equation 2), for data whose FEATS a tagger has predicted. `auto` is `predicted` if
    the corpus has FEATS, and else `false`."""
    ktags: bool = True
    """Read the embeddings of the four likeliest tags, weighted by their probabilities (Equation
    3)."""
    spelling: bool = False
    """Add to a word's embedding those of its clusters, its shape and its last three letters. This
    is not in the paper."""
    affixes: bool = False
    """Also add the embeddings of a word's first and last one and two letters. This is not in the
    paper."""
    set_size: Positive = 32
    """Width of the embeddings of `transition.morph` and `transition.ktags`."""
    bert_size: Positive = 64
    """Width to which BERT's vectors are projected."""
    label_size: Positive = 32
    """Width of an arc label's embedding."""
    first_size: Positive = 1024
    """Units in the first hidden layer."""
    second_size: Positive = 1024
    """Units in the second hidden layer."""
    weight_deviation: Annotated[float, Field(ge=0)] = 0.0
    """Standard deviation of the layers' initial weights; 0 scales it to each layer's inputs."""
    input_dropout: Rate = 0.0
    """Dropout of the tokens' embeddings."""
    dropout: Rate = 0.0
    """Dropout of the hidden layers."""
    l2: Annotated[float, Field(ge=0)] = 0.0
    """Weight decay of the hidden layers."""
    beam: Annotated[int, Field(ge=1, le=MAX_BEAM)] = 32
    """Width of the beam in training and, unless `--beam` is given, in parsing."""
    temperature: Annotated[float, Field(gt=0)] | Literal["auto"] = 1.0
    """The beam divides the logits by this before the softmax; `auto` lets the dev data choose among
    1, 1.5, 2, 2.5 and 3. This is not in the paper."""
    perceptron_epochs: Natural = 10
    """Epochs of the structured perceptron; 0 for none."""
    perceptron_sentences: Positive = 16
    """Sentences in one update of the perceptron."""
    perceptron_rate: Annotated[float, Field(gt=0)] = 0.001
    """Size of the neural perceptron's updates."""
    tagger_odds: Annotated[float, Field(ge=0)] = 40.0
    """In parsing, the integrated linear model adds the CRF's log odds, times this, to each tag's
    score. This is not in the paper."""


class TrainingConfig(_Section):
    """The length of a run, its batches, its optimizer and its learning rate."""

    seed: Natural = 1
    """The random seed. The same as `--seed`."""
    epochs: Positive = 30
    """Length of the run in epochs, if `training.steps` is 0."""
    steps: Natural = 0
    """Length of the run in steps; 0 to count epochs instead."""
    max_minutes: Annotated[float, Field(gt=0)] | None = None
    """Time limit for training and dev scoring. The same as `--max-minutes`."""
    batch_words: Positive = 1000
    """Maximum words in a batch, counting padding. The transition parser counts parser states."""
    batch_sentences: Natural = 0
    """Unless 0, use random batches of this many sentences instead. The transition parser counts
    parser states."""
    min_batches: Positive = 1
    """Shrink the batches until an epoch has about this many."""
    eval_steps: Natural = 0
    """Steps between evaluations on the dev data; 0 for once an epoch."""
    keep_last: bool = False
    """Keep the last weights, and not those with the best dev score. The transition parser and the
    character models ignore it."""
    scorer: Literal[
        "auto", "ud", "conllx", "ptb", "conll09", "sdp", "semeval16", "semeval16-edges"
    ] = "auto"
    """The scorer of the dev data; `auto` follows its format."""
    optimizer: Literal["adam", "sgd"] = "adam"
    """Adam, or stochastic gradient descent."""
    learning_rate: Annotated[float, Field(gt=0)] = 0.002
    """The highest learning rate of the schedule."""
    momentum: Rate = 0.0
    """SGD's momentum."""
    average: Rate = 0.0
    """Score and save a moving average of the weights, which keeps at most this share of itself at
    each step; 0 for none."""
    beta1: Rate = 0.9
    """Adam's decay of the gradients' mean."""
    beta2: Rate = 0.9
    """Adam's decay of the squared gradients' mean."""
    epsilon: Annotated[float, Field(gt=0)] = 1e-12
    """Adam's constant against division by zero."""
    clip: Annotated[float, Field(ge=0)] = 0.0
    """Clip each element of the gradients to this size; 0 for no clipping."""
    schedule: Literal["linear", "exponential", "stepwise", "plateau"] = "linear"
    """How the learning rate falls."""
    warmup: Rate = 0.03
    """With the `linear` schedule, the share of the run in which the rate rises, before it falls."""
    warmup_steps: Natural = 0
    """With any schedule, the first steps in which the rate rises to the scheduled one."""
    decay: Annotated[float, Field(gt=0, le=1)] = 0.75
    """The factor by which the `exponential`, `stepwise` and `plateau` schedules lower the rate."""
    decay_steps: Positive = 5000
    """The steps over which that factor is spread (`exponential`), or after which it is applied
    (`stepwise`)."""
    decay_epochs: Annotated[float, Field(ge=0)] = 0.0
    """Unless 0, that interval in epochs instead, so that it grows with the corpus."""
    patience: Natural = 2
    """With the `plateau` schedule, the evaluations without a gain that may pass before the rate
    falls."""
    min_learning_rate: Annotated[float, Field(ge=0)] = 0.0
    """With the `plateau` schedule, stop once the rate has fallen below this."""
    stop_after: Natural = 0
    """Stop after this many evaluations in a row without a gain; 0 for never."""
    teacher_ratio: Annotated[float, Field(gt=0)] = 4.0
    """With `--teacher`, the model-labelled words in an epoch for each gold word."""
    swap_rate: Rate = 0.0
    """The chance that a subtree of a training sentence is replaced by a similar one from another
    sentence. It needs a model that learns trees and no graphs, without a transformer or Flair."""
    min_gain: Annotated[float, Field(ge=0)] = 0.0
    """For `training.stop_after`, a gain must beat the earlier best score by more than this many
    points."""


class FineTuningConfig(_Section):
    """Training the transformer's top layers, as `--fine-tune` does."""

    layers: Natural = 0
    """How many of the transformer's layers learn, counted down from the highest that
    `inputs.layers` reads; 0 for none."""
    learning_rate: Annotated[float, Field(gt=0)] = 1e-4
    """Their highest learning rate. It falls in step with the network's."""
    warmup_steps: Natural = 50
    """The steps in which that rate rises."""
    frozen_epochs: Natural = 0
    """Epochs before the transformer begins to learn."""
    dropout: Rate = 0.1
    """Dropout within the layers that learn."""


class Config(_Section):
    """All settings of one model. A setting's full name is `section.name`."""

    inputs: InputConfig = InputConfig()
    encoder: EncoderConfig = EncoderConfig()
    head: HeadConfig = HeadConfig()
    transition: TransitionConfig = TransitionConfig()
    training: TrainingConfig = TrainingConfig()
    fine_tuning: FineTuningConfig = FineTuningConfig()

    def updated(self, settings: Mapping[str, Any], source: str = "") -> "Config":
        """Return a copy with settings applied, given as `section.name` keys or as nested tables."""
        values = self.model_dump()
        known = [key for key, _ in flatten(values)]
        place = f"{source}: " if source else ""
        for key, value in flatten(settings):
            if key not in known:
                raise InputError(f"{place}there is no setting {key!r}; {_suggest(key, known)}")
            section, name = key.split(".")
            values[section][name] = value
        try:
            return Config.model_validate(values)
        except ValidationError as error:
            first = error.errors()[0]
            key = ".".join(map(str, first["loc"][:2]))
            raise InputError(f"{place}{key} cannot be {first['input']!r}: {first['msg']}") from None


def validated(kind: type[Record], stored: object, path: Path, advice: str = "") -> Record:
    """Return what was read from `path` as a `kind`, or raise an error that names the damage."""
    try:
        return kind.model_validate(stored)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise InputError(f"{path} is damaged: {where}: {first['msg']}{advice}") from None


def flatten(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each value of nested tables with its dotted name."""
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def read_settings(path: str | Path) -> dict[str, Any]:
    """Read a TOML file of settings, as nested tables."""
    try:
        return tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read the settings in {path}: {error}") from None


def _suggest(key: str, known: list[str]) -> str:
    same_name = [candidate for candidate in known if candidate.endswith(f".{key.split('.')[-1]}")]
    nearest = same_name or difflib.get_close_matches(key, known, n=1, cutoff=0)
    return f"did you mean {' or '.join(nearest)}?"
