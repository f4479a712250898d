"""A star-free machine on `MambaForCausalLM`: a layer for each level of its cascade.

Invariant: the stream enters a layer with one bit on, for the letter that its level reads, and
leaves with only that of the letter that the level writes. The layer has a channel for each letter
and value. Its state is 1 if the level held that value before this token, and otherwise 0.

A step keeps it. The convolution passes on the previous letter. If that was a reset, the step size
is 128: the decay exp(-128) is exactly 0, and the channels of the new value are set to 1. If not,
the step size is exactly 0, and every state is kept. The gate opens only the channels of the
present letter. Just one of those holds 1, and it swaps the two bits. All numbers are powers of two.
"""

from contextlib import suppress

from hardwire.automata.classes.algebraic import rotation
from hardwire.automata.classes.cascade import START, Level, decompose
from hardwire.automata.classes.table import Table
from hardwire.automata.machine import Machine
from hardwire.base import limits
from hardwire.base.errors import HardwireError
from hardwire.base.limits import LimitError
from hardwire.base.names import quote
from hardwire.base.strings import format_string
from hardwire.compiler.targets.residual import HIGH, Stream, require_buildable, unit_names
from hardwire.networks.architectures.mamba import Config
from hardwire.networks.dtypes import Arithmetic
from hardwire.networks.network import Network

THEOREM = "the state settles under any repeated word (Sarrof, Veitsman and Hahn, 2024)"
ASSUMES = "fixed precision, and a diagonal recurrence with no negative eigenvalue, at any depth"
_UNIT, _RESET, _FIRST = range(3)  # two channels that only feed the step size, B and C come first
_DT, _B, _C = range(3)  # the rows of x_proj
_PREVIOUS = 0  # the convolution's tap


def compile_mamba(machine: Machine, head: str, arithmetic: Arithmetic) -> Network:
    require_buildable("mamba", machine, head, arithmetic)
    table = Table(machine.support)
    with suppress(LimitError):  # the cascade may be small though the monoid is not
        _refuse_cycles(table)
    cascade = decompose(table)
    if any(level.permutations for level in cascade.levels):
        _refuse_cycles(table)  # past its limit again, unless a word is found

    letters = max(len(cascade.answers), *(len(level.letters) for level in cascade.levels))
    stream = Stream(range(letters), machine)
    channels = _FIRST + max(len(_cases(level)) for level in cascade.levels)
    expand = -(-channels // stream.width)
    limits.UNITS.check(len(cascade.levels) * expand * stream.width, machine.place())
    config = Config(
        vocab_size=stream.vocabulary(len(cascade.levels[0].letters)),
        hidden_size=stream.width,
        intermediate_size=expand * stream.width,
        expand=expand,
        num_hidden_layers=len(cascade.levels),
        time_step_rank=1,
        state_size=1,
        conv_kernel=2,
        tie_word_embeddings=False,
    )
    units = []
    for k, level in enumerate(cascade.levels):
        units += unit_names(
            f"level {k}", _layer(stream, k, level, config), config.intermediate_size
        )
    stream.norm("backbone.norm_f")
    spellings = {symbol: (letter,) for symbol, letter in cascade.symbols.items()}
    return stream.network("mamba", config, arithmetic, spellings, cascade.answers, units)


def _refuse_cycles(table: Table) -> None:
    if found := rotation(table):
        state, word = found
        cycle = [state]
        while (after := table.run(cycle[-1], word)) != state:
            cycle.append(after)
        states = " -> ".join(quote(table.machine.states[q]) for q in (*cycle, state))
        cause = (
            f"mamba takes only star-free machines, and repeating {format_string(table.spell(word))}"
            f" cycles through the states {states}, where in Mamba {THEOREM}; that assumes "
            f"{ASSUMES}"
        )
        raise HardwireError(cause, table.machine.place(), hint="use --to deltanet")


def _cases(level: Level) -> list[tuple[int, int, int]]:
    """Each letter and value that can meet, and the letter that is then written."""
    letters = range(START + 1, len(level.letters))
    return [(letter, *case) for letter in letters for case in level.cases(letter)]


def _layer(stream: Stream, k: int, level: Level, config: Config) -> list[str]:
    """Writes a layer, and gives the names of its channels."""
    mixer = f"backbone.layers.{k}.mixer"
    stream.norm(f"backbone.layers.{k}.norm")
    resets = {n: action for n, (action, _) in enumerate(level.letters) if isinstance(action, int)}

    def follows(channel: int, letters: list[int]) -> None:
        """The channel's input is HIGH if the previous letter was one of these, and else 0."""
        stream.reads(f"{mixer}.in_proj", channel, dict.fromkeys(letters, HIGH))
        stream.set(f"{mixer}.conv1d.weight", (channel, 0, _PREVIOUS), 1)

    follows(_RESET, list(resets))
    stream.set(f"{mixer}.conv1d.bias", (_UNIT,), HIGH)
    stream.set(f"{mixer}.x_proj.weight", (_DT, _RESET), 1 / HIGH)
    stream.set(f"{mixer}.x_proj.weight", (_B, _UNIT), 1 / HIGH**3)  # so that dt B x is 1
    stream.set(f"{mixer}.x_proj.weight", (_C, _UNIT), 1 / HIGH)
    for channel in (_UNIT, _RESET):  # their states would otherwise move, to no purpose
        stream.set(f"{mixer}.dt_proj.bias", (channel,), -HIGH)
    names = ["constant", "was reset"]
    for channel, (letter, value, written) in enumerate(_cases(level), _FIRST):
        names.append(f"held {value}, for letter {letter}")
        follows(channel, [n for n, to in resets.items() if to == value])
        stream.set(f"{mixer}.dt_proj.weight", (channel, _DT), 2 * HIGH)
        stream.set(f"{mixer}.dt_proj.bias", (channel,), -HIGH)
        stream.reads(f"{mixer}.in_proj", config.intermediate_size + channel, {letter: HIGH})  # gate
        stream.writes(f"{mixer}.out_proj", channel, [(letter, -1 / HIGH), (written, 1 / HIGH)])
    return names
