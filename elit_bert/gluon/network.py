"""The network of every task but the transition parser: inputs, a BiLSTM, and task heads.

He and Choi's three models share this encoder. Their output layers are in `bilstm_crf.py`,
`biaffine_tree.py` and `biaffine_graph.py`. The joint model has several of them at once.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from elit_bert.config import EncoderConfig
from elit_bert.embeddings.features import (
    CHARACTER_INPUT,
    CHARACTER_WINDOW,
    RESERVED_ENTRIES,
    TAG_INPUT,
    Example,
    TableShape,
)
from elit_bert.gluon.backend import Backend, HybridBlock, Tensor, mx, nn
from elit_bert.gluon.biaffine_graph import GraphLoss
from elit_bert.gluon.biaffine_tree import TreeLoss
from elit_bert.gluon.bilstm_crf import TaggingLoss
from elit_bert.gluon.layers import (
    MLP,
    GivenEmbedding,
    LayerMix,
    Part,
    SelfAttention,
    SoftmaxLoss,
    Standardizer,
    join,
    name_rows,
    shared_dropout,
)
from elit_bert.gluon.lstm import LSTM, BiLSTM, LateInput
from elit_bert.models.runtime import EncoderArchitecture
from elit_bert.tasks.base import ClassHead, Head, WordHead
from elit_bert.tasks.graph import GraphHead
from elit_bert.tasks.tagger import TagHead
from elit_bert.tasks.tree import TreeHead

# The output layer and loss of each kind of task head; a subclass gets those of its nearest base.
# Such a block is built from the width of its input and the head. Called with the states, the
# lengths and the head's `targets`, it returns the loss. Its `parts()` are what prediction runs.
LOSSES: dict[type[Head], type[HybridBlock]] = {
    ClassHead: SoftmaxLoss,
    TagHead: TaggingLoss,
    TreeHead: TreeLoss,
    GraphHead: GraphLoss,
}

_SENTENCES_TO_MEASURE, _MIN_RELATIVE_DEVIATION = 1000, 0.1


class Network(HybridBlock):
    """An encoder with an output layer for each task head. Calling it gives the training loss.

    Prediction calls its `parts` instead. Each is hybridized as a graph of its own over the same
    weights, and there the encoder runs fused LSTMs.
    """

    def __init__(self, architecture: EncoderArchitecture) -> None:
        super().__init__()
        self.config, self.featurizer = architecture.config, architecture.featurizer
        self.encoder = Encoder(
            self._input_layer(),
            self.config.encoder,
            self.featurizer.late_size,
            architecture.has_tagging_layer,
        )
        self.heads = nn.HybridSequential()
        self.heads.add(*map(self._build_loss, architecture.heads))
        self._is_word_head = [isinstance(head, WordHead) for head in architecture.heads]

    def _input_layer(self) -> "InputLayer":
        featurizer, config = self.featurizer, self.config.inputs
        inputs = InputLayer(
            featurizer.frozen_size,
            featurizer.shapes,
            config.token_dropout,
            config.standardize,
            featurizer.mixed,
            config.character_size,
            GivenEmbedding(featurizer.given.entries, config.given_size)
            if featurizer.given
            else None,
        )
        for name, entries in featurizer.vocabularies.items():
            name_rows(getattr(inputs, name), [*RESERVED_ENTRIES, *entries])
        return inputs

    def _build_loss(self, head: Head) -> HybridBlock:
        loss = next((LOSSES[kind] for kind in type(head).__mro__ if kind in LOSSES), None)
        if loss is None:
            raise NotImplementedError(f"{type(head).__name__} has no loss in {__name__}.LOSSES")
        if isinstance(head, WordHead) and self.encoder.tagging is not None:
            return loss(self.config.encoder.tagging_size, head)
        return loss(self.encoder.size, head)

    def hybrid_forward(
        self, F: Backend, inputs: list[Tensor], lengths: Tensor, targets: list[list[Tensor]]
    ) -> Tensor:
        # inputs: each [length, batch, ...], lengths: [batch], targets: a list for each head -> [1]
        masks = self.encoder.bilstm.draw_state_masks(F, lengths)
        encoded = self.encoder(inputs, lengths, masks)  # each [length, batch, size]
        shared, tagging = (encoded, encoded) if self.encoder.tagging is None else encoded
        losses = [
            head(tagging if is_word_head else shared, lengths, gold)
            for head, is_word_head, gold in zip(
                self.heads, self._is_word_head, targets, strict=True
            )
        ]
        return F.add_n(*losses)

    def parts(self) -> dict[str, Part]:
        """Return the parts that prediction runs, by name."""
        inputs, encoder = self.featurizer.blank_batch(), self.encoder
        parts = {"encoder": Part(lambda *given: encoder(list(given[:-1]), given[-1]), inputs)}
        if encoder.attention is not None:
            parts["attention"] = Part(
                lambda *given: encoder.attention_weights(list(given[:-1]), given[-1]), inputs
            )
        for head in self.heads:
            parts |= head.parts()
        return parts

    def measure_inputs(self, examples: Sequence[Example]) -> None:
        """Fit the standardizer, if there is one, to the training data's frozen vectors."""
        if (standardizer := self.encoder.inputs.standardizer) is None:
            return
        some = examples[:: max(1, len(examples) // _SENTENCES_TO_MEASURE)]
        vectors = np.concatenate([self.featurizer.frozen_vectors(each) for each in some])
        deviations = vectors.std(axis=0)
        floor = _MIN_RELATIVE_DEVIATION * deviations.mean() or 1  # for a constant feature
        standardizer.mean.set_data(vectors.mean(axis=0)[None, None])
        standardizer.scale.set_data(1 / np.maximum(deviations, floor)[None, None])


class Encoder(HybridBlock):
    """Inputs, dropout, an optional projection, the BiLSTM, optional attention, dropout again.

    With `late_size`, the last input is that wide and joins at a hidden layer (the paper's F^h).
    With `tagging`, a `_TaggingLayer` gives a second output.
    """

    def __init__(
        self, inputs: "InputLayer", config: EncoderConfig, late_size: int = 0, tagging: bool = False
    ) -> None:
        super().__init__()
        self._late = LateInput(config.bert_after_layer, late_size) if late_size else None
        self.late_dropout = nn.Dropout(inputs.token_dropout, axes=(2,))  # of whole vectors
        self.size = 2 * config.size
        self.inputs = inputs
        width = inputs.size if config.projection == "square" else config.projection
        width = self.size if config.residual else width
        self.before, self.after = nn.HybridSequential(), nn.HybridSequential()
        self.before.add(shared_dropout(config.input_dropout))
        if width:
            self.before.add(nn.Dense(width, flatten=False, in_units=inputs.size))
        if config.residual:
            # The first norm keeps the inputs from drowning the LSTMs' outputs, which are below 1.
            for side, scale in ((self.before, 0.5), (self.after, 0.6)):
                side.add(nn.LayerNorm(in_channels=width, gamma_initializer=mx.init.Constant(scale)))
        self.after.add(shared_dropout(config.dropout))
        self.bilstm = BiLSTM(
            width or inputs.size,
            config.size,
            config.layers,
            config.dropout,
            config.recurrent_dropout,
            config.init,
            config.residual,
            self._late,
        )
        self.attention = None
        if config.attention_size:
            self.attention = SelfAttention(self.size, config.attention_size, config.dropout)
        self.tagging = _TaggingLayer(inputs.size, self.size, config) if tagging else None

    def hybrid_forward(
        self,
        F: Backend,
        inputs: list[Tensor],
        lengths: Tensor,
        state_masks: list[Tensor] | None = None,
    ) -> Tensor | list[Tensor]:
        # lengths: [batch] -> [length, batch, size], and the tagging layer's states if there is one
        words, states = self._read(inputs, lengths, state_masks)
        states = self.after(states if self.attention is None else self.attention(states, lengths))
        return states if self.tagging is None else [states, self.tagging(words, states)]

    def attention_weights(self, inputs: list[Tensor], lengths: Tensor) -> Tensor:
        """Return how much each word attends to each other word."""
        # -> [batch, query, key]
        if self.attention is None:
            raise ValueError("this encoder has no attention")
        return self.attention.weights(self._read(inputs, lengths, None)[1], lengths)

    def _read(
        self, inputs: list[Tensor], lengths: Tensor, masks: list[Tensor] | None
    ) -> tuple[Tensor, Tensor]:
        """Return the words' joined inputs, and the BiLSTM's states."""
        early, late = (inputs[:-1], self.late_dropout(inputs[-1])) if self._late else (inputs, None)
        words = self.inputs(early)
        return words, self.bilstm(self.before(words), lengths, masks, late)


class InputLayer(HybridBlock):
    """Join the frozen vectors, if any, with one embedding from each learned table.

    With `mixed`, the last input holds that many of BERT's layers, each so wide. Their mix ends
    the frozen vectors, and counts in `frozen_size`. The table of characters is read by LSTMs of
    `character_size` units. `given` embeds one more input, which follows those of the tables.
    """

    def __init__(
        self,
        frozen_size: int,
        tables: Mapping[str, TableShape],
        token_dropout: float,
        standardize: bool = False,
        mixed: tuple[int, int] | None = None,
        character_size: int = 0,
        given: GivenEmbedding | None = None,
    ) -> None:
        super().__init__()
        self._has_frozen, self._names = frozen_size > (mixed[1] if mixed else 0), list(tables)
        self.mix = LayerMix(mixed[0]) if mixed else None
        self.standardizer = Standardizer(frozen_size) if standardize and frozen_size else None
        self.token_dropout = token_dropout
        widths = {name: table.size * table.slots for name, table in tables.items()}
        if CHARACTER_INPUT in tables:
            self.character_encoder = _CharacterEncoder(tables[CHARACTER_INPUT].size, character_size)
            widths[CHARACTER_INPUT] = 2 * character_size
        self.given = given
        self.size = frozen_size + sum(widths.values()) + (0 if given is None else given.size)
        for name, table in tables.items():
            deviation = 1.0 if name in (TAG_INPUT, CHARACTER_INPUT) else 0.3
            embedding = nn.Embedding(
                table.entries, table.size, weight_initializer=mx.init.Normal(deviation)
            )
            setattr(self, name, embedding)

    def hybrid_forward(self, F: Backend, inputs: list[Tensor]) -> Tensor:
        # inputs: [length, batch, frozen size], then each [length, batch, slots]
        # -> [length, batch, size]
        word_parts, inputs = (inputs[:1], inputs[1:]) if self._has_frozen else ([], inputs)
        if self.mix is not None:
            word_parts, inputs = [*word_parts, self.mix(inputs[-1])], inputs[:-1]
        if self.standardizer is not None:
            word_parts = [self.standardizer(join(F, word_parts))]
        if self.given is not None:
            word_parts, inputs = [*word_parts, self.given(inputs[-1])], inputs[:-1]
        tag_parts: list[Tensor] = []
        for name, ids in zip(self._names, inputs, strict=True):
            embedded = getattr(self, name)(ids)  # [length, batch, slots, table's size]
            if name == CHARACTER_INPUT:
                embedded = self.character_encoder(embedded)
            else:
                embedded = F.reshape(embedded, (0, 0, -3))
            (tag_parts if name == TAG_INPUT else word_parts).append(embedded)
        if not self.token_dropout:
            return join(F, word_parts + tag_parts)
        # Whole vectors are dropped. If only the word or the tag is kept, it is scaled up.
        word = join(F, word_parts)
        ones = F.ones_like(F.slice_axis(F.stop_gradient(word), axis=2, begin=0, end=1))
        word_kept = F.Dropout(ones, p=self.token_dropout)  # [length, batch, 1]
        if not tag_parts:
            return F.broadcast_mul(word, word_kept)
        tag_kept = F.Dropout(ones, p=self.token_dropout)
        scale = 3 / (2 * word_kept + tag_kept + 1e-12)
        tag = F.broadcast_mul(tag_parts[0], tag_kept * scale)
        return join(F, [F.broadcast_mul(word, word_kept * scale), tag])


class _CharacterEncoder(HybridBlock):
    """A word's vector from its characters (Ling et al., 2015).

    One LSTM reads towards the word's end and another towards its start. Their last states are
    joined.
    """

    def __init__(self, embedding_size: int, size: int) -> None:
        super().__init__()
        self.to_end, self.to_start = (LSTM(embedding_size, size, "orthonormal") for _ in range(2))

    def hybrid_forward(self, F: Backend, characters: Tensor) -> Tensor:
        # characters: [length, batch, 2 * window, embedding size] -> [length, batch, 2 * size]
        steps = F.swapaxes(F.reshape(characters, (-3, 0, 0)), dim1=0, dim2=1)
        last_states = []
        for lstm, start in ((self.to_end, 0), (self.to_start, CHARACTER_WINDOW)):
            window = F.slice_axis(steps, axis=0, begin=start, end=start + CHARACTER_WINDOW)
            last = F.slice_axis(lstm(window), axis=0, begin=CHARACTER_WINDOW - 1, end=None)
            last_states.append(F.squeeze(last, axis=0))  # [length * batch, size]
        words = F.concat(*last_states, dim=1)
        return F.reshape_like(words, characters, lhs_begin=0, lhs_end=1, rhs_begin=0, rhs_end=2)


class _TaggingLayer(HybridBlock):
    """A hidden layer for tags and lemmas alone, which also reads each word's own inputs.

    Without it, they compete with the parser for the BiLSTM's states.
    """

    def __init__(self, input_size: int, state_size: int, config: EncoderConfig) -> None:
        super().__init__()
        self.dropout = shared_dropout(config.input_dropout)
        width = input_size + state_size
        self.hidden = MLP(width, config.tagging_size, config.dropout, mx.init.Xavier())

    def hybrid_forward(self, F: Backend, words: Tensor, states: Tensor) -> Tensor:
        # words: [length, batch, input size], states: [length, batch, state size]
        # -> [length, batch, tagging size]
        return self.hidden(join(F, [self.dropout(words), states]))
