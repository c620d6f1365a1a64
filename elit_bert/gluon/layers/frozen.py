"""What is done to frozen vectors before the encoder reads them."""

from elit_bert.gluon.backend import Backend, HybridBlock, Tensor


class LayerMix(HybridBlock):
    """A learned, weighted mean of BERT's layers (Peters et al., 2018)."""

    _SPEED = 10  # Adam moves a weight by about its rate a step, too little for so few weights.

    def __init__(self, layers: int) -> None:
        super().__init__()
        self.scores = self.params.get("scores", shape=(1, layers), init="zeros")

    def hybrid_forward(self, F: Backend, layers: Tensor, scores: Tensor) -> Tensor:
        # layers: [layers, length, batch, size] -> [length, batch, size]
        return F.squeeze(F.dot(F.softmax(self._SPEED * scores), layers), axis=0)


class Standardizer(HybridBlock):
    """Give each feature mean 0 and deviation 1, as measured once on the training data.

    A few of a transformer's features are huge and nearly constant. Left so, they turn dropout
    into noise that drowns the rest.
    """

    def __init__(self, size: int) -> None:
        super().__init__()
        fixed = {"shape": (1, 1, size), "differentiable": False}
        self.mean = self.params.get("mean", init="zeros", **fixed)
        self.scale = self.params.get("scale", init="ones", **fixed)

    def hybrid_forward(self, F: Backend, vectors: Tensor, mean: Tensor, scale: Tensor) -> Tensor:
        # vectors: [length, batch, size] -> the same
        return F.broadcast_mul(F.broadcast_sub(vectors, mean), scale)
