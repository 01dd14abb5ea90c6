"""A fixed-size map from hashes to slots, which forgets its lowest-ranked entries.

A hash has one set of WAYS slots, a cache line in all. An overfull directory forgets keys but,
unlike a sketch, never credits one key with another's counts, so load alone raises no alert.
"""

from edgeids.intrinsics import clear, lowest_position, position, prefetch
from edgeids.jit import Array, inline, record, table_of

WAYS = 8
ABSENT = -1
SET = record(tags=("i4", (WAYS,)), ranks=("i4", (WAYS,)))


def new_directory(slots: int) -> Array:
    """Room for `slots` entries, rounded down to whole sets."""
    return table_of(max(1, slots // WAYS), SET)


@inline
def _set_number(directory: Array, digest: int) -> int:
    return (digest & 0xFFFFFFFF) * len(directory) >> 32


@inline
def _tag(digest: int) -> int:
    return digest >> 32 | 1


@inline
def expect(directory: Array, digest: int) -> None:
    """Start fetching what a lookup will need."""
    prefetch(directory[_set_number(directory, digest)])


@inline
def find(directory: Array, digest: int) -> int:
    number, tag = _set_number(directory, digest), _tag(digest)
    way = position(directory[number].tags, tag)
    return number * WAYS + way if way < WAYS else ABSENT


@inline
def weakest(directory: Array, digest: int) -> int:
    """The lowest-ranked slot of a hash's set."""
    number = _set_number(directory, digest)
    return number * WAYS + lowest_position(directory[number].ranks)


@inline
def claim(directory: Array, digest: int) -> int:
    """Give an absent hash the weakest slot of its set."""
    slot = weakest(directory, digest)
    directory[slot >> 3].tags[slot & 7] = _tag(digest)
    return slot


@inline
def find_or_add(directory: Array, records: Array, digest: int) -> int:
    """The slot of a hash's record, which is cleared if the hash is new. The caller ranks it."""
    slot = find(directory, digest)
    if slot == ABSENT:
        slot = claim(directory, digest)
        clear(records[slot])
    return slot


@inline
def rank_of(directory: Array, slot: int) -> int:
    return directory[slot >> 3].ranks[slot & 7]


@inline
def set_rank(directory: Array, slot: int, rank: int) -> None:
    directory[slot >> 3].ranks[slot & 7] = rank
