"""A graph's operations on plain floats, written from the papers and not from the modules.

A step is computed at all positions at once, as (positions, size). Doing that once for each
position brings every state to its value, so no operation needs a memory of its own.
"""

import numpy as np
from scipy.special import expit, softmax

from hardwire.networks.graph import evaluate


class Floats:
    tanh, sigmoid, multiply, maximum = np.tanh, expit, np.multiply, np.maximum

    add, exp = np.add, np.exp

    def __init__(self, positions):
        self.positions = positions

    def relu(self, x):
        return x.clip(0)

    def silu(self, x):
        return x * expit(x)

    def softplus(self, x):
        return np.logaddexp(x, 0)

    def gather(self, x, indices):
        return x[:, indices]

    def pool(self, x, size):
        return x.reshape(len(x), -1, size).sum(2)

    def normalize(self, x, size, epsilon, mean):
        squares = self.pool(x * x, size) / (size if mean else 1)
        return x / np.sqrt(squares + epsilon).repeat(size, 1)

    def power(self, x, exponent):
        return x**exponent

    def standardize(self, x, epsilon, centred):
        x = x - centred * x.mean(1, keepdims=True)
        return x / np.sqrt((x * x).mean(1, keepdims=True) + epsilon)

    def softmax(self, mine, other):
        return expit(mine - other)

    def accumulate(self, forget, cell, addition):
        return forget * cell + addition

    def blend(self, gate, old, new):
        return gate * old + (1 - gate) * new

    def constant(self, values):
        return np.tile(values, (self.positions, 1))

    def slice(self, x, start, stop):
        return x[:, start:stop]

    def sum(self, *xs, weights):
        return sum(x @ w.dense.reshape(len(w), -1).T for x, w in zip(xs, weights, strict=True))

    lookup = sum

    def select(self, token, x, weights):
        return np.einsum("pt,tij,pj->pi", token, np.split(weights.dense, token.shape[1]), x)

    def shift(self, window, x):
        return np.hstack([window[:, x.shape[1] :], x])

    def stack(self, pushes, pops, values, depth):
        cells, tops = np.zeros((depth or len(values), values.shape[1])), []
        for push, pop, value in zip(pushes, pops, values, strict=True):
            cells = push * np.vstack([value, cells[:-1]]) + pop * np.vstack([cells[1:], 0 * value])
            tops.append(cells[0])
        return np.array(tops)

    def scalar_stacks(self, actions, values):
        cells, tops = -np.ones((len(values) + 3, values.shape[1])), []
        for action, value in zip(actions, values, strict=True):
            push, pop, keep = softmax(action.reshape(3, -1), 0)
            cells = (
                push * np.vstack([value, cells[:-1]])
                + pop * np.vstack([cells[1:], cells[-1]])
                + keep * cells
            )
            tops.append(cells[:2].ravel())
        return np.array(tops)

    def weighted_stack(self, pushes, pops, values):
        strengths, readings = [], []
        for push, pop in zip(pushes[:, 0], pops[:, 0], strict=True):
            kept = [
                max(0, s - max(0, pop - sum(strengths[i + 1 :]))) for i, s in enumerate(strengths)
            ]
            strengths = [*kept, push]
            shares = [min(s, max(0, 1 - sum(strengths[i + 1 :]))) for i, s in enumerate(strengths)]
            readings.append(shares @ values[: len(shares)])
        return np.array(readings)

    def attention(self, x, settings):
        queries, keys, values = x.reshape(len(x), 3, settings.heads, -1).transpose(1, 2, 0, 3)
        scores = queries @ keys.transpose(0, 2, 1) / np.sqrt(keys.shape[2])
        if settings.causal:
            scores = np.where(np.tri(len(x)), scores, -np.inf)
        return np.hstack(softmax(scores, 2) @ values)


def logits(network, symbols):
    graph, attention = network.graph(), network.metadata.attention
    tokens = [*graph.before, *(network.tokens[symbol] for symbol in symbols), *graph.after]
    states = {part.value: np.tile(part.initial, (len(tokens) + 1, 1)) for part in graph.state}
    for _ in tokens:
        known = {value: rows[:-1] for value, rows in states.items()}
        known[graph.token] = np.eye(graph.token.size)[tokens]
        after = evaluate(Floats(len(tokens)), [part.next for part in graph.state], known)
        for rows, new in zip(states.values(), after, strict=True):
            rows[1:] = new
    read = 1 if attention and not attention.causal else -1
    return evaluate(Floats(len(tokens) + 1), [graph.logits], states)[0][read]
