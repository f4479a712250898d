"""The form of a counter machine or a PDA can put its language in a class, but never out of one."""

from itertools import combinations, product

from hardwire.automata.machine import Machine
from hardwire.automata.moves import Action, Move, allows_top
from hardwire.base.progress import tick


def is_simplified(machine: Machine) -> bool:
    """Each symbol adds 1 to a counter, takes 1, resets it or leaves it, whatever the state.

    Tests of a sign are allowed, since the state can note the symbol on which a counter left zero.
    """
    tested = machine.tested_counters
    effects = {(name, m.symbol, m.effect(name)) for name in tested for m in machine.moves}
    return (
        machine.kind == "counter"
        and len(effects) == len({effect[:2] for effect in effects})
        and all(resets + abs(amount) <= 1 for _, _, (resets, amount) in effects)
    )


def is_counting(machine: Machine) -> bool:
    """Deterministic, one move a symbol, and with only numbers for memory."""
    if machine.kind == "counter":
        return True
    reads = all(move.symbol is not None for move in machine.moves)
    return reads and len(machine.stack_symbols) <= 1 and is_deterministic_pushdown(machine)


def is_deterministic_pushdown(machine: Machine) -> bool:
    """No two moves can both apply, and the memory is a stack, or one counter."""
    if machine.kind == "counter":
        return len(machine.tested_counters) <= 1
    tops = [None, *machine.stack_symbols]
    for (state, symbol), moves in machine.delta.items():
        tick("testing for determinism")
        rivals = moves if symbol is None else moves + machine.delta.get((state, None), ())
        for top in tops if rivals[1:] else ():
            if sum(allows_top(move.guards, top) for move in rivals) > 1:
                return False
    return len(set(machine.starts)) == 1


def commutes(machine: Machine) -> bool:
    """No move tests a counter, and any two symbols do the same in either order."""
    if machine.kind != "counter" or any(move.guards for move in machine.moves):
        return False

    def effect(state: str, word: tuple[str, ...]) -> object:
        actions: list[Action] = []
        for symbol in word:
            if (state, symbol) not in machine.delta:
                return None
            move = machine.delta[state, symbol][0]
            state, actions = move.target, [*actions, *move.actions]
        whole = Move(state, state, None, (), tuple(actions))
        return state, [whole.effect(name) for name in machine.tested_counters]

    for state, pair in product(machine.states, combinations(machine.alphabet, 2)):
        tick()
        if effect(state, pair) != effect(state, pair[::-1]):
            return False
    return True
