"""`train`: from a machine or a dataset to a network, and with repair, on to a verdict."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random
from typing import Literal

from hardwire.automata.machine import Machine
from hardwire.automata.sampling.sampler import sample
from hardwire.base.errors import HardwireError, Place, within_memory
from hardwire.base.files import PathLike
from hardwire.base.progress import OutOfTime, time_limit
from hardwire.base.strings import String
from hardwire.experiments.generating import generate
from hardwire.experiments.training import checkpoint
from hardwire.experiments.training.dataset import Lesson, Teacher, batches
from hardwire.experiments.training.initialise import Design, fresh_network
from hardwire.experiments.training.learner import Diverged, Learner, Measure, device_named
from hardwire.experiments.training.repair import Repairer
from hardwire.experiments.training.run import Run, Schedule
from hardwire.experiments.training.softening import soften
from hardwire.networks.dtypes import DTYPES
from hardwire.networks.heads import require_suited
from hardwire.networks.io.storage import is_onnx_file, require_network_suffix
from hardwire.networks.metadata import Hints
from hardwire.networks.network import Network
from hardwire.networks.precision import full_precision, repeatable
from hardwire.verify import Verdict
from hardwire.verify.dataset import Dataset
from hardwire.verify.subjects.binding import bind, bind_outputs

Ending = Literal["fitted", "epochs", "time", "interrupted", "agrees", "too long"]

PREPARING_SECONDS = 3  # are allowed for the data even under `--time 0`, which gives the start
_PROBES = 256  # strings on which softening must keep the scores


@dataclass(frozen=True)
class MachineData:
    """The strings to draw from a machine."""

    machine: Machine
    count: int = 2000
    min_length: int = 0
    max_length: int = 20
    strings: Sequence[String] | None = None  # if they were drawn beforehand

    @property
    def outputs(self) -> tuple[str, ...]:
        return self.machine.outputs


@dataclass(frozen=True)
class Outcome:
    """`network`, `verdict`, `ending`, `epochs` and `counterexamples` are public."""

    network: Network
    measure: Measure
    verdict: Verdict | None  # on this very network
    ending: Ending
    epochs: int
    counterexamples: int


def train(
    data: MachineData | Dataset,
    start: Design | Network,
    schedule: Schedule,
    *,
    repair: bool = False,
    repair_to: int | None = None,
    threshold: float | None = None,
    output: PathLike | None = None,
    resume: bool = False,
) -> Outcome:
    """Time and Ctrl-C end it with the best network so far, and a checkpoint.

    It raises OutOfTime if the time ends before there is a network that has been measured.
    """
    if repair and not isinstance(data, MachineData):
        raise HardwireError("--repair needs a machine to verify against, and this is a folder")
    device = device_named(schedule.device)
    path = Path(f"{output}.checkpoint") if output else None
    stored = _stored(path, resume) if path else None
    network = _first_network(data, start, schedule.seed)
    network = network.rewired(threshold=threshold) if threshold else network
    if output:
        _require_savable(network, output)
    if repair and network.head_type.is_model:
        raise HardwireError("--repair is for the heads `accept`, `class` and `next`")
    learner = Learner(network, device, schedule.truncate, schedule.squared)
    deadline = time.monotonic() + schedule.time
    # TF32 or autocast would train other functions than the float32 ones that are then verified.
    with full_precision(), repeatable():
        with time_limit(max(schedule.time, PREPARING_SECONDS)):
            lessons = _lessons(data, network, learner.unrolls, schedule.seed)
            if isinstance(start, Network) and start.metadata.machine and not stored:
                soften(learner, list(batches(lessons[:_PROBES], _PROBES, device)))
            run = Run(learner, lessons, schedule, path)
        if stored and path:
            checkpoint.require_same_run(stored, run.state, path)
            run.resume(stored)
        repairer = None
        if repair and isinstance(data, MachineData):
            design = start if isinstance(start, Design) else None
            repairer = Repairer(run, data.machine, (data.min_length, repair_to), design)
        try:
            ending = _ending(run, repairer, schedule.loss, deadline - time.monotonic())
        except Diverged:
            raise _divergence(run, path) from None
        except HardwireError:
            if run.standing.epoch:
                run.save()
            raise
    run.note(finished=ending in ("fitted", "agrees", "too long"))
    run.save()
    judged = repairer.best if repairer else None
    network, measure, verdict = judged or (run.best(), run.standing.best, None)
    if output:
        network.save(output)
    work = run.standing.epoch, len(run.standing.counterexamples)
    return Outcome(network, measure, verdict, ending, *work)


def _stored(path: Path, resume: bool) -> checkpoint.Checkpoint | None:
    if resume:
        return checkpoint.read_checkpoint(path)
    standing = checkpoint.read_checkpoint(path).standing if path.exists() else None
    if standing and not standing.finished:
        hint = "add --resume to go on with it, or delete it"
        raise HardwireError("this holds an unfinished run", Place(str(path)), hint=hint)
    return None


def _require_savable(network: Network, output: PathLike) -> None:
    """Before the work, and not after it."""
    require_network_suffix(output)
    if is_onnx_file(output):
        from hardwire.networks.onnx.export import export

        export(replace(network, source=str(output)))


def _first_network(data: MachineData | Dataset, start: Design | Network, seed: int) -> Network:
    alphabet = data.machine.alphabet if isinstance(data, MachineData) else data.alphabet
    if isinstance(start, Design):
        if not alphabet:
            raise HardwireError("the alphabet is empty")
        if isinstance(data, MachineData):
            require_suited(start.head, data.machine)
        return fresh_network(start, alphabet, seed, data.outputs)
    if not start.tensors:
        raise start.error("only a network's weights can be trained, and this model is code")
    if start.layout.folder:
        raise start.error(
            "a model of `transformers` is not trained here", "train it with that library"
        )
    network = bind(start, data.machine) if isinstance(data, MachineData) else start
    if isinstance(data, Dataset) and network.head_type.classifies:
        network = bind_outputs(network, data.outputs, data.source)
    if network.dtype != "float64":
        network = network.cast(DTYPES["float32"])
    network = replace(network, runtime="torch")
    # What the compiler said of its weights will not hold of the trained ones.
    return network.rewired(machine="", max_length=None, hints=Hints())


def _lessons(
    data: MachineData | Dataset, network: Network, prefixes: bool, seed: int
) -> list[Lesson]:
    teacher = Teacher(network)
    if isinstance(data, Dataset):
        return teacher.from_dataset(data, prefixes)
    if data.strings is not None:
        return teacher.from_machine(data.machine, _teachable(data, network), prefixes)
    machine, count, shortest, longest = data.machine, data.count, data.min_length, data.max_length
    if machine.kind == "pdfa" and network.head_type.is_model:
        return teacher.from_text(generate(machine, count, longest, seed, shortest))
    machine, accepts = machine.support, not network.head_type.predicts
    # Near misses alone would never show an acceptor a string such as b b b b for a^n b^n.
    wild, rng = count // 4 * (accepts and not machine.outputs), Random(seed)
    strings = [s for s, _ in sample(machine, count - wild, shortest, longest, seed, accepts)]
    for _ in range(wild):
        strings.append(tuple(rng.choices(machine.alphabet, k=rng.randint(shortest, longest))))
    return teacher.from_machine(machine, rng.sample(strings, count), prefixes)


def _teachable(data: MachineData, network: Network) -> Sequence[String]:
    """What comes next is learnt from accepted strings alone."""
    strings = data.strings or ()
    return list(filter(data.machine.accepts, strings)) if network.head_type.predicts else strings


def _ending(run: Run, repairer: Repairer | None, loss: float, seconds: float) -> Ending:
    try:
        with time_limit(seconds), within_memory("lower --batch"):
            if repairer:
                return "agrees" if repairer.repair(loss) else "too long"
            return "fitted" if run.fit(loss) else "epochs"
    except OutOfTime:
        return "time"
    except KeyboardInterrupt:
        return "interrupted"


def _divergence(run: Run, path: Path | None) -> HardwireError:
    """Keeps the last whole epoch. With none, a new run may take the checkpoint's place."""
    epochs = run.standing.epoch
    run.note(finished=not epochs)
    run.save()
    places = [Place(str(path))] if path else []
    hint = "lower --rate" + ", and add --resume" * bool(epochs)
    return HardwireError(f"training diverged in epoch {epochs + 1:,}", *places, hint=hint)
