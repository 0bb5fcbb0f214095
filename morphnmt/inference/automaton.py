"""Compiles the constraints of a request into the edges of an automaton. It does not import JAX."""

import functools
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from morphnmt.formats.tokens import split_factors
from morphnmt.inference.requests import MAX_CONSTRAINT_COUNT, Constraint, TokenIds

FREE_NODE, END_NODE = 0, 1
"""Any token may follow in these nodes. `END_NODE` is the first position after a constraint."""

_UNUSED_NODE = -1
_CACHE_SIZE = 1 << 14


class Automata(NamedTuple):
    """The padded automaton of each request, with E for its edges and M for its constraints."""

    start_nodes_BE: Any
    end_nodes_BE: Any
    subwords_BE: Any
    tags_BE: Any
    groups_BE: Any
    """The index of the first edge that is equal up to its tag. Search selects subwords first."""
    constraint_bits_BE: Any
    """For an edge from `FREE_NODE`, a bit for each of the equal constraints that it starts."""
    lengths_BM: Any
    """The maximum number of tokens of each constraint, or 0 for padding."""

    @classmethod
    def allocate(cls, batch_size: int, edge_count: int) -> "Automata":
        """Returns automata without constraints."""
        edges = np.zeros((6, batch_size, edge_count), np.int32)
        edges[0] = _UNUSED_NODE
        return cls._make([*edges, np.zeros((batch_size, MAX_CONSTRAINT_COUNT), np.int32)])


class AutomatonCompiler:
    """Compiles constraints for a model with `vocab_size` subwords."""

    def __init__(self, vocab_size: int, is_factored: bool, right_to_left: bool) -> None:
        self._vocab_size = vocab_size
        self._is_factored = is_factored
        self._order = slice(None, None, -1 if right_to_left else 1)
        self._get_edges = functools.lru_cache(_CACHE_SIZE)(self._compile_edges)

    def count_edges(self, constraints: Sequence[Constraint]) -> int:
        """Returns the number of edges that `write_automaton` needs."""
        return sum(self._get_edges(constraint).shape[1] for constraint in set(constraints))

    def write_automaton(
        self, constraints: Sequence[Constraint], automata: Automata, row: int
    ) -> None:
        """Stores `constraints`, which are in source order, in `row` of `automata`."""
        bits: dict[Constraint, int] = defaultdict(int)
        for index, constraint in enumerate(constraints[self._order]):
            bits[constraint] |= 1 << index
            automata.lengths_BM[row, index] = max(map(len, constraint))
        offset = 0
        for constraint, constraint_bits in bits.items():
            starts, ends, subwords, tags, groups = self._get_edges(constraint)
            # A constraint has fewer inner nodes than edges, so this offset separates them too.
            nodes = (np.where(x > END_NODE, x + offset, x) for x in (starts, ends))
            columns = (
                *nodes,
                subwords,
                tags,
                groups + offset,
                constraint_bits * (starts == FREE_NODE),
            )
            for array, column in zip(automata, columns, strict=False):
                array[row, offset : offset + len(starts)] = column
            offset += len(starts)

    def _compile_edges(self, constraint: Constraint) -> np.ndarray:
        """Returns the first five fields of `Automata` for the minimal automaton of `constraint`."""
        edges: list[tuple[int, int, int, int, int]] = []
        nodes: dict[frozenset[TokenIds], int] = {}
        groups: dict[tuple[int, int], int] = {}

        def get_node(suffixes: frozenset[TokenIds]) -> int:
            if suffixes not in nodes:
                nodes[suffixes] = END_NODE + 1 + len(nodes)
                queue.append((nodes[suffixes], suffixes))
            return nodes[suffixes]

        queue = [(FREE_NODE, frozenset(ids[self._order] for ids in constraint))]
        for start, sequences in queue:
            suffixes_by_token = defaultdict(set)
            for ids in sequences:
                suffixes_by_token[ids[0]].add(ids[1:])
            for token, suffixes in sorted(suffixes_by_token.items()):
                subword, tag = split_factors(token, self._vocab_size)
                ends = [END_NODE] if () in suffixes else []
                ends += [get_node(rest)] if (rest := frozenset(suffixes - {()})) else []
                for end in ends:
                    group = groups.setdefault((start, subword), len(edges))
                    edges.append(
                        (start, end, subword, tag, group if self._is_factored else len(edges))
                    )
        return np.array(edges, np.int32).T
