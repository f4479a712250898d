"""One offline page about a machine, a network and the verdict on them."""

from collections.abc import Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from hardwire.automata.semantics.engines import engine
from hardwire.base.progress import tick
from hardwire.base.strings import String
from hardwire.networks.answers import ANSWERS
from hardwire.networks.network import Network
from hardwire.render.captions import asked
from hardwire.render.configurations import SIGHT, walks
from hardwire.render.diagram import REST, diagram
from hardwire.render.figures import data_url
from hardwire.render.labels import is_named
from hardwire.render.margins import margins_figure, sample_margins
from hardwire.render.pages import fill
from hardwire.render.plots import trace_figure
from hardwire.render.state_space import state_space, state_space_figure
from hardwire.render.stepper import machine_data, trace_data
from hardwire.render.summaries import machine_headline, machine_text, network_headline
from hardwire.render.text import short, spell
from hardwire.render.tracing import Pair, Trace, trace
from hardwire.render.weights import weights_figure
from hardwire.render.wording import MEANINGS, claim, facts
from hardwire.verify import Verdict

_STEPS = 400
_EXAMPLE_LENGTH = 12
_SAMPLED_LENGTHS = 256, 1024, 4096  # the least, the usual and the most
_NOT_THIS = " The network is refuted by another string, the counterexample."
_NOT_SHOWN = " The wrong answer is not among these steps: the verdict above describes it."


def report(pair: Pair, verdict: Verdict, typed: Sequence[String] = ()) -> str:
    """The page's HTML. It steps through the counterexample and `typed`, or else an example."""
    machine, network, witness = pair.machine, pair.network, verdict.counterexample
    strings = [] if witness is None else [("Counterexample", witness)]
    strings += [("Your string", string) for string in typed]
    strings = strings or [("Example", _example(pair))]
    traces = [trace(pair, string, _STEPS, pair.affordable) for _, string in strings]
    least, usual, most = _SAMPLED_LENGTHS
    longest = usual if witness is None else min(max(least, 2 * len(witness)), most)
    found = sample_margins(pair, min(longest, pair.problem.candidate.longest or longest))
    witness_margin = float(traces[0].margins[-1]) if traces[0].string == witness else None
    space = None
    if pair.is_open and not is_named(network):
        space = state_space(pair, verdict, None if witness is None else traces[0])

    tick("drawing")
    drawing = diagram(machine, _focus(traces[0]))
    tabs = [
        {
            "kind": kind,
            "text": spell(string, machine.alphabet, 40),
            "plot": data_url(partial(trace_figure, traced)),
        }
        for (kind, string), traced in zip(strings, traces, strict=True)
    ]
    stepped = [trace_data(t, string) for t, (_, string) in zip(traces, strings, strict=True)]
    for n, traced in enumerate(traces):
        if witness is not None and traced.first_error is None:
            stepped[n]["outcome"] += _NOT_THIS if n else _NOT_SHOWN
    data: dict[str, Any] = {
        "nodes": list(drawing.ids.items()),
        "rest": REST,
        "machine": machine_data(machine, drawing.arrows, bool(pair.question.tolerance)),
        "sight": SIGHT,
        "traces": stepped,
    }
    return fill(
        "report.html",
        network_name=short(Path(network.source).name),
        claim=claim(verdict),
        machine_name=short(machine.name),
        naming=_naming(network),
        machine_headline=machine_headline(machine),
        network_headline=network_headline(network),
        duty=ANSWERS[pair.question.head].duty,
        asked=asked(pair),
        tolerance=pair.question.tolerance,
        has_outputs=bool(machine.outputs),
        one_logit=network.logit_count == 1,
        outcome=verdict.verdict,
        meaning=MEANINGS[verdict.verdict],
        facts=facts(verdict),
        diagram=drawing.inline(),
        tabs=tabs,
        has_probes=bool(pair.probes),
        space=space,
        space_plot=space and data_url(partial(state_space_figure, space)),
        margins=found,
        longest=pair.problem.candidate.longest,
        margins_plot=data_url(lambda: margins_figure(found, verdict, witness_margin)),
        weights_plot=network.tensors and data_url(lambda: weights_figure(network)),
        machine_text=machine_text(machine),
        data=data,
        version=version("hardwire"),
    )


def _naming(network: Network) -> str:
    """How to read the units' names."""
    if not network.units:
        return "This model is a black box, so its scores stand in for units."
    if not is_named(network):
        return "The units are only numbered: the file does not say what they stand for."
    if not network.metadata.machine or not network.is_recurrent:
        return "The units' names are those in the network's file."
    text = "The compiler names a unit after the moves that turn it on"
    if "running" in network.units:
        text += "; “running” is on from the first symbol"
    if any(", where R" in unit for unit in network.units):
        text += "; R0, R1 and so on are sets of states"
    if network.stack_width:
        text += "; those named “top == …” stay 0, and pass the top of the stack to the others"
    return text + "."


def _example(pair: Pair) -> String:
    """A short string that shows much of the machine, and is accepted if one such is found."""
    alphabet, runner = pair.machine.alphabet, engine(pair.machine)
    best: tuple[tuple[bool, int, int], String] = (False, 0, 0), ()
    longest = min(_EXAMPLE_LENGTH, pair.affordable or _EXAMPLE_LENGTH)
    for walk in walks(pair.question, 64, longest):
        string, state, moves = tuple(alphabet[n] for n in walk), runner.start, set()
        for length, symbol in enumerate(string, 1):
            moves.add((state, symbol))
            state = runner.step(state, symbol)
            best = max(best, ((runner.accepting(state), len(moves), length), string[:length]))
    return best[1]


def _focus(traced: Trace) -> list[str]:
    """The states that a trace visits, those nearest to its first error first."""
    rows = sorted(enumerate(traced.steps), key=lambda row: abs(row[1] - (traced.first_error or 0)))
    return [state for n, _ in rows for state in traced.configurations[n].states]
