"""What the property tests of trees and models share."""

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

SEEDED = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)


@st.composite
def trees(draw, most_words):
    """The heads of words 1 to n in any tree with one root, also one with crossing arcs."""
    order = draw(st.permutations(range(1, draw(st.integers(1, most_words)) + 1)))
    heads = [0] * len(order)
    for place in range(1, len(order)):
        heads[order[place] - 1] = draw(st.sampled_from(order[:place]))
    return heads
