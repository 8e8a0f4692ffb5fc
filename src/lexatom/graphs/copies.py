"""Exact and near copies: repeated rows, video frames, blends and augmented images.

Near copies are a cluster of the single-linkage tree that is much tighter than both its distance
to the rest and the usual distance between distinct samples. No distance is fixed in advance.
"""

import zlib
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from lexatom.graphs.blends import find_sources
from lexatom.graphs.neighbours import nearest_neighbours
from lexatom.graphs.variants import describe_images, link_variants
from lexatom.runtime.compiler import kernel
from lexatom.solvers.rows import squared_lengths, thinned, unit_rows
from lexatom.types import Floats, Indices, Mask

_SKETCH_COLUMNS = 64  # A random projection to so many keeps distances to about 9%.
_N_LINKS = 3  # Enough for a spanning tree; what they leave apart is linked piece by piece.
_STATISTICS_ROWS = 256
_BLOCK_ENTRIES = 2**21
_RATIO = 0.5  # Links among copies are at most this share of the way to any other sample.
_REACH = 1.5  # Times the longest link of a usual cluster, for links that only hold rows together.
_CHANCE = 1e-4  # Of a cluster that tight among independent samples.
_ROUNDING = 5e-4  # float32 products cannot tell smaller distances between unit rows from 0.
# With fewer tight clusters than this, they are taken for classes: if labels show several clusters
# in a class, and if they do not.
_FEWEST_SHOWN, _FEWEST_PRESUMED = 10, 30


class Copies(NamedTuple):
    """Both give, for each row, the row that names its set, as a rule the first."""

    #: Sets whose rows are all alike, so that one may stand for the rest. That is never a blend.
    originals: Indices
    #: Those sets, and what is only held out together: sequences that drift, in which each row is
    #: like the next but not like the last; variants such as augmented images; and named groups.
    sequences: Indices

    def among(self, rows: Indices) -> "Copies":
        """The same sets, for some of the rows."""
        originals, sequences = (first_equal(sets[rows]) for sets in self)
        return Copies(_led_by(originals, np.flatnonzero(self.originals[rows] == rows)), sequences)


def find_copies(
    samples: Floats,
    labels: Indices | None = None,
    groups: Indices | None = None,
    *,
    image_shape: tuple[int, ...] | None = None,
    checksums: Indices | None = None,
) -> Copies:
    """Find the copies among C-ordered raw samples, which may hold NaN, in time close to linear.

    `labels`, which are negative where there is none, keep tight classes from being taken for
    copies. `groups` are the first row of each row's named group, and join the sequences. With
    `image_shape`, flipped, shifted, cropped, turned and brightened images are sought too.
    `checksums` are the samples' `fingerprints`, if they are at hand.
    """
    originals = first_equal(fingerprints(samples) if checksums is None else checksums)
    distinct, groups = np.unique(originals), np.arange(len(samples)) if groups is None else groups
    if image_shape is None:
        originals = find_sources(samples, distinct)[np.searchsorted(distinct, originals)]
        distinct = np.unique(originals)
    some = thinned(samples, _STATISTICS_ROWS)
    if len(distinct) <= _FEWEST_SHOWN or _are_mostly_categories(some):
        return Copies(originals, join_sets(originals, groups))
    rows = _sketch(samples, distinct)
    known = np.full(len(samples), -1) if labels is None else labels
    originals, sequences = _near_copies(rows, originals, known)
    sequences = join_sets(sequences, groups)
    firsts = np.unique(_led_by(sequences, distinct))
    descriptions = [rows[np.searchsorted(distinct, firsts)]]
    if image_shape is not None:
        descriptions.append(describe_images(samples, firsts, image_shape))
    elif _are_mostly_disjoint(some):
        descriptions = []
    for rows in descriptions:
        these, those = (firsts[ends] for ends in link_variants(rows, known.max() + 1))
        merged = _merged(sequences, these, those) if len(these) else sequences
        # Small classes look the same as families of variants, so any labels must tell them apart.
        if len(these) and (labels is None or _shows_several(merged, labels)):
            kept = ~np.isin(merged[these], _whole_classes(merged, known))
            sequences = _merged(sequences, these[kept], those[kept])
    return Copies(_led_by(originals, distinct), sequences)


def _near_copies(rows: Floats, originals: Indices, labels: Indices) -> Copies:
    """From the sets of equal samples, and the `_sketch` of the first of each."""
    distinct, sequences = np.unique(originals), originals
    while True:  # Copies of copies show only once the closer ones are merged.
        heads, drifts, chains = _tight_clusters(rows)
        is_head = heads == np.arange(len(heads))
        if is_head.all():
            break
        merged = _merged(sequences, distinct, distinct[heads])
        if _are_too_few(merged, labels):
            break
        are_copies = ~np.isin(merged[distinct], _whole_classes(merged, labels))
        sequences = _merged(sequences, distinct[are_copies], distinct[heads[are_copies]])
        sequences = _merged(sequences, distinct[are_copies], distinct[chains[are_copies]])
        are_copies &= ~drifts
        originals = _merged(originals, distinct[are_copies], distinct[heads[are_copies]])
        if is_head.mean() > 0.75:  # Too little was merged to uncover anything.
            break
        distinct, rows = distinct[is_head], rows[is_head]
    return Copies(originals, sequences)


def fingerprints(samples: Floats) -> Indices:
    """64 bits for each C-ordered row, by which it is known again."""
    checksums = (zlib.crc32(row) << 32 | zlib.adler32(row) for row in samples)
    return np.fromiter(checksums, np.uint64, len(samples))


def first_equal(values: Indices) -> Indices:
    """For each value, the first place that holds it."""
    firsts, kinds = np.unique(values, return_index=True, return_inverse=True)[1:]
    return firsts[kinds]


def join_sets(firsts: Indices, others: Indices) -> Indices:
    """The sets that two partitions, as from `first_equal`, make where they overlap."""
    return _merged(firsts, np.arange(len(firsts)), others)


def _led_by(sets: Indices, rows: Indices) -> Indices:
    """The same sets, each named by its first among some sorted rows, if it has any."""
    names, (found, firsts) = np.arange(len(sets)), np.unique(sets[rows], return_index=True)
    names[found] = rows[firsts]
    return names[sets]


def _merged(firsts: Indices, these: Indices, those: Indices) -> Indices:
    ends = np.r_[np.arange(len(firsts)), these], np.r_[firsts, those]
    links = sparse.coo_array((np.ones(len(ends[0]), bool), ends), (len(firsts),) * 2)
    return first_equal(connected_components(links, directed=False)[1])


def _are_mostly_categories(samples: Floats) -> bool:
    """Records that agree in their categories form tight clusters, and are still not copies."""
    low, high = np.fmin.reduce(samples), np.fmax.reduce(samples)
    is_binary = ((samples == low) | (samples == high)).all(axis=0)[low < high]
    return len(is_binary) / 2 < is_binary.sum() < len(is_binary)


def _are_mostly_disjoint(samples: Floats) -> bool:
    """Whether most columns are sparse, and most pairs of rows share none, as with short texts.

    The distances from such a row take a step where those that share a word end, as after variants.
    """
    values = np.nan_to_num(samples)
    is_set = values != np.median(values, axis=0)
    shares = is_set.mean(axis=0)
    words = is_set[:, (shares > 0) & (shares < 0.25)].astype(np.float32)
    are_sparse = 2 * words.shape[1] > np.count_nonzero(shares)
    return bool(are_sparse and np.mean(words @ words.T > 0) < 0.5)


def _are_too_few(sets: Indices, labels: Indices) -> bool:
    """Whether so few sets are more likely the classes, or their modes, than distinct samples."""
    n_sets, n_classes = len(np.unique(sets)), labels.max() + 1
    if _shows_several(sets, labels):
        return n_sets < _FEWEST_SHOWN
    return n_sets < max(_FEWEST_PRESUMED, 3 * n_classes, len(sets) / n_sets / 4)


def _shows_several(sets: Indices, labels: Indices) -> bool:
    """Whether the labels of a class tend to lie in several sets."""
    return bool(len(np.unique(sets[labels >= 0])) > 1.5 * (labels.max() + 1))


def _whole_classes(sets: Indices, labels: Indices) -> Indices:
    """The sets that hold several labels of a class, and all that it has, if copies are rare."""
    if _shows_several(sets, labels) and np.median(np.bincount(sets)[np.unique(sets)]) > 1:
        return sets[:0]  # Other classes have several, so this one has a single burst.
    sets, labels = sets[labels >= 0], labels[labels >= 0]
    firsts = first_equal(labels)
    is_whole = np.bincount(firsts, sets != sets[firsts]) == 0
    return sets[np.flatnonzero(is_whole & (np.bincount(firsts) > 1))]


def _sketch(samples: Floats, chosen: Indices) -> Floats:
    """Short rows, of about unit length, whose distances are relative differences.

    Each is a direction and the logarithm of a length, so that dark images are not all alike.
    """
    rng = np.random.default_rng(0)
    some = samples[rng.permutation(chosen)[:_STATISTICS_ROWS]].astype(float)
    is_known = ~np.isnan(some)
    centres = np.nansum(some, axis=0) / np.maximum(is_known.sum(axis=0), 1)
    spreads = np.abs(np.where(is_known, some - centres, 0)).mean(axis=0)
    # Columns in large units must not drown the rest, nor idle ones be magnified.
    spreads = np.maximum(spreads, np.median(spreads[spreads > 0]) if spreads.any() else 1)

    def polar(block: Floats) -> Floats:
        scaled = np.where(np.isnan(block), centres, block) / spreads
        return np.column_stack([unit_rows(scaled), np.log1p(squared_lengths(scaled)) / 2])

    origin, width = polar(some).mean(axis=0), some.shape[1] + 1
    if width > _SKETCH_COLUMNS:
        projection = rng.standard_normal((width, _SKETCH_COLUMNS), np.float32)
    else:
        projection = np.eye(width, dtype=np.float32)
    blocks = np.array_split(chosen, min(len(chosen), 1 + len(chosen) * width // _BLOCK_ENTRIES))
    rows = np.vstack([(polar(samples[b]) - origin).astype(np.float32) @ projection for b in blocks])
    return rows / (np.sqrt(squared_lengths(rows).mean()) or 1)


def _tight_clusters(rows: Floats) -> tuple[Indices, Mask, Indices]:
    """For each row, the first row of its smallest tight cluster, and whether that one drifts.

    Also the first row that it reaches by links as short as those usual within such clusters.
    """
    starts, ends = _links(rows)
    lengths = np.sqrt([squared_lengths(rows - rows[column]) for column in ends.T]).T.ravel()
    order = np.argsort(lengths, kind="stable")
    clusters, heights, gaps = _single_linkage(
        starts.ravel()[order], ends.ravel()[order], lengths[order].clip(_ROUNDING), len(rows)
    )
    names, sizes = np.unique(clusters), np.bincount(clusters, minlength=len(rows))
    # The usual gap of a row. A large cluster must not set the measure that it is judged by.
    votes = np.minimum(sizes[names], max(len(rows) // _FEWEST_PRESUMED, 1))
    spacing = np.median(np.repeat(gaps[names], votes))
    # Where most rows have no copy, a close pair is more likely the tail of ordinary neighbours.
    are_common = votes[sizes[names] > 1].sum() > votes.sum() / 2
    is_tight = heights < spacing * (_RATIO if are_common else _RATIO**2)
    # In m dimensions, k rows lie within r times the distance of the next with probability r^(k m).
    # A chain is wider than its links, so only the root of k is counted.
    exponents = np.sqrt((sizes - 1).clip(0)) * _intrinsic_dimension(rows[names])
    is_tight &= (heights / gaps.clip(_ROUNDING)) ** exponents < _CHANCE
    heads = first_equal(np.where(is_tight[clusters], clusters, len(rows) + np.arange(len(rows))))
    is_far = squared_lengths(rows - rows[heads]) > np.minimum(gaps[clusters], spacing) ** 2
    # A cluster may miss its test narrowly, or a pause in a sequence may cut that in two.
    usual = heights[is_tight & (sizes > 1) & are_common]
    is_short = lengths < min(_REACH * np.median(usual) if len(usual) else 0, _RATIO * spacing)
    chains = _merged(heads, starts.ravel()[is_short], ends.ravel()[is_short])
    return heads, np.bincount(heads, is_far)[heads] > 0, chains


def _intrinsic_dimension(rows: Floats) -> float:
    """The TwoNN estimate (Facco et al., 2017), from the median ratio of the two nearest rows."""
    if len(rows) < 3:
        return 1.0
    nearest = nearest_neighbours(rows, 3, thinned(rows, _STATISTICS_ROWS))[1].clip(_ROUNDING**2)
    return float(np.log(4) / max(np.median(np.log(nearest[:, 2] / nearest[:, 1])), 0.01))


def _links(rows: Floats) -> tuple[Indices, Indices]:
    """Each row's links: to its neighbours, and last, out of its piece of the neighbour graph."""
    everyone = np.arange(len(rows))
    ends = np.column_stack([nearest_neighbours(rows, _N_LINKS)[0], everyone])
    starts = np.broadcast_to(everyone[:, None], ends.shape)
    pieces = np.unique(_merged(everyone, starts.ravel(), ends.ravel()))
    if len(pieces) > 1:
        ends[pieces, -1] = pieces[nearest_neighbours(rows[pieces], 1)[0][:, 0]]
    return starts, ends


@kernel
def _single_linkage(
    starts: Indices, ends: Indices, lengths: Floats, n_rows: int
) -> tuple[Indices, Floats, Floats]:
    """Kruskal's algorithm on links sorted by length, which notes each cluster that stands apart.

    Returns each row's smallest such cluster, named by a member, or else the row itself; and by
    those names, the longest link within and the shortest link out.
    """
    parents, clusters = np.arange(n_rows), np.arange(n_rows)
    following, lasts = np.full(n_rows, -1), np.arange(n_rows)  # Each root's members, as a list.
    longest, heights, gaps = np.zeros(n_rows), np.zeros(n_rows), np.zeros(n_rows)
    holds_noted = np.zeros(n_rows, np.bool_)
    for link in range(len(starts)):
        one, other, length = starts[link], ends[link], lengths[link]
        while parents[one] != one:
            parents[one] = parents[parents[one]]
            one = parents[one]
        while parents[other] != other:
            parents[other] = parents[parents[other]]
            other = parents[other]
        if one == other:
            continue
        for root in (one, other):
            if following[root] < 0:
                gaps[root] = length
            elif not holds_noted[root] and longest[root] < _RATIO * length:
                heights[root], gaps[root], holds_noted[root] = longest[root], length, True
                member = root
                while member >= 0:
                    clusters[member], member = root, following[member]
        parents[other], following[lasts[one]], lasts[one] = one, other, lasts[other]
        longest[one] = length
        holds_noted[one] |= holds_noted[other]
    return clusters, heights, gaps
