"""Beyond the papers: any heads on one encoder, as in the joint model and the segmenter."""

from elit_bert.gluon.backend import HybridBlock
from elit_bert.gluon.biaffine_graph import GraphLoss
from elit_bert.gluon.biaffine_tree import TreeLoss
from elit_bert.gluon.layers.softmax_loss import SoftmaxLoss
from elit_bert.gluon.network import Network
from elit_bert.heads.base import Head
from elit_bert.heads.graph import GraphHead
from elit_bert.heads.tree import TreeHead


class JointNetwork(Network):
    def build_head(self, head: Head) -> HybridBlock:
        if isinstance(head, TreeHead):
            return TreeLoss(self.encoder.size, head)
        if isinstance(head, GraphHead):
            return GraphLoss(self.encoder.size, head)
        if self.encoder.tagging is None:
            return SoftmaxLoss(self.encoder.size, head)
        return SoftmaxLoss(self.config.encoder.tagging_size, head)
