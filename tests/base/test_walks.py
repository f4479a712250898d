from itertools import islice

import networkx as nx
import pytest

from hardwire.base.errors import Place
from hardwire.base.limits import Limit, LimitError
from hardwire.base.walks import shortest_path, walk


@pytest.mark.parametrize("seed", range(8))
def test_walks_agree_with_networkx(seed):
    graph = nx.gnp_random_graph(20, 0.1, seed, directed=True)
    distances = nx.shortest_path_length(graph, 0)
    assert list(walk([0, 0], graph.successors)) == list(nx.bfs_tree(graph, 0))
    for goal in graph:
        path = shortest_path(0, lambda node: ((n, n) for n in graph[node]), goal.__eq__)
        assert (path if path is None else len(path)) == distances.get(goal)
        assert not path or (nx.is_path(graph, [0, *path]) and path[-1] == goal)


def test_an_endless_graph_is_walked_lazily_or_to_a_limit():
    assert list(islice(walk([1], lambda n: (2 * n, 2 * n + 1)), 5)) == [1, 2, 3, 4, 5]
    with pytest.raises(LimitError, match="here: too many numbers: 10"):
        list(walk([1], lambda n: [n + 1], Limit(9, "numbers"), Place("here")))
