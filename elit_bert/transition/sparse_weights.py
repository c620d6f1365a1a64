"""A perceptron's weights for the few (feature, action) pairs that it has ever updated.

A feature's entries lie side by side, since scoring is bound by reads from memory. When they
outgrow their room, a power of two, they move to the end.
"""

import numpy as np

from elit_bert.storage.compiled import compiled

_KEY, _PLACE = 0, 1  # of a slot in the hash table; the place is 0 while the slot is free
_COUNT_BITS = 16  # A place is the first entry, shifted by these, plus the number of entries.
_COUNT_MASK = (1 << _COUNT_BITS) - 1


class SparseWeights:
    """`values` is [columns, entries], with as many columns as its owner needs."""

    def __init__(self, keys: np.ndarray, actions: np.ndarray, values: np.ndarray) -> None:
        self._slots, self._features = np.zeros((2, 2), np.int64), 0
        self._actions, self._used = np.zeros(0, np.int32), 0
        self.values = np.zeros((len(values), 0), values.dtype)
        self.add(keys[:, None], actions, values)

    def entries(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each entry's key, its action and its index in `values`, in the order of the keys."""
        used = self._slots[self._slots[:, _PLACE] > 0]
        keys, places = used[np.argsort(used[:, _KEY])].T
        counts = places & _COUNT_MASK
        firsts = (places >> _COUNT_BITS) - (np.cumsum(counts) - counts)
        entries = np.repeat(firsts, counts) + np.arange(counts.sum())
        return np.repeat(keys, counts), self._actions[entries], entries

    def add(self, keys: np.ndarray, actions: np.ndarray, changes: np.ndarray) -> None:
        # keys: [states, features], actions: [states], changes: [columns, states]
        while 2 * (self._features + keys.size) > len(self._slots):
            self._slots = _doubled(self._slots)
        done = 0
        while done < keys.size:
            table = (self._slots, self._actions, self.values, self._used)
            done, self._used, new = _add(*table, keys, actions, changes, done)
            self._features += new
            if done < keys.size:
                more = len(self._actions) + keys.size
                self._actions = np.pad(self._actions, (0, more))
                self.values = np.pad(self.values, ((0, 0), (0, more)))

    def score(self, keys: np.ndarray, weights: np.ndarray, actions: int) -> np.ndarray:
        # keys: [states, features], weights: [entries] -> [states, actions]
        return _score(self._slots, self._actions, weights, keys, actions)


@compiled(inline="always")
def _slot_of(slots: np.ndarray, key: int) -> int:
    """The key's slot, or the free one where it belongs."""
    slot = ((key * 0x2545F4914F6CDD1D) >> 32) & (len(slots) - 1)
    while slots[slot, _PLACE] and slots[slot, _KEY] != key:
        slot = (slot + 1) & (len(slots) - 1)
    return slot


@compiled()
def _doubled(slots: np.ndarray) -> np.ndarray:
    larger = np.zeros((2 * len(slots), 2), np.int64)
    for old in np.flatnonzero(slots[:, _PLACE]):
        larger[_slot_of(larger, slots[old, _KEY])] = slots[old]
    return larger


@compiled()
def _add(
    slots: np.ndarray,
    stored: np.ndarray,
    values: np.ndarray,
    used: int,
    keys: np.ndarray,
    actions: np.ndarray,
    changes: np.ndarray,
    done: int,
) -> tuple[int, int, int]:
    """Go on until the entries are full. Return the keys done, entries used and features added."""
    new = 0
    for index in range(done, keys.size):
        row, key = index // keys.shape[1], keys.flat[index]
        slot = _slot_of(slots, key)
        first, count = slots[slot, _PLACE] >> _COUNT_BITS, slots[slot, _PLACE] & _COUNT_MASK
        offset = 0
        while offset < count and stored[first + offset] != actions[row]:
            offset += 1
        if offset == count:
            if count & (count - 1) == 0:
                if used + max(1, 2 * count) > len(stored):
                    return index, used, new
                for moved in range(count):
                    stored[used + moved] = stored[first + moved]
                    values[:, used + moved] = values[:, first + moved]
                first, used, new = used, used + max(1, 2 * count), new + (count == 0)
            stored[first + offset] = actions[row]
            slots[slot, _KEY], slots[slot, _PLACE] = key, (first << _COUNT_BITS) + count + 1
        for column in range(len(values)):
            values[column, first + offset] += changes[column, row]
    return keys.size, used, new


@compiled()
def _score(
    slots: np.ndarray, stored: np.ndarray, weights: np.ndarray, keys: np.ndarray, actions: int
) -> np.ndarray:
    scores, places = np.zeros((len(keys), actions), np.float32), np.empty(keys.shape[1], np.int64)
    for row in range(len(keys)):
        for column in range(len(places)):  # Apart from the sums, these reads can overlap.
            places[column] = slots[_slot_of(slots, keys[row, column]), _PLACE]
        for place in places:
            first = place >> _COUNT_BITS
            for entry in range(np.uint64(first), np.uint64(first + (place & _COUNT_MASK))):
                scores[row, np.uint32(stored[entry])] += weights[entry]
    return scores
