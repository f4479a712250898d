"""`to_torch()` and `StackRNN`."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import hardwire

from support.common import compiled, edited, example, strings_up_to
from support.stock import Stock


@pytest.mark.parametrize("stepwise", [False, True])
@pytest.mark.parametrize("name", ["tomita3", "anbn", "dyck2"])
def test_lengths_and_padding(name, stepwise):
    machine = example(name)
    strings = strings_up_to(machine.alphabet, 4)
    symbols = torch.tensor(
        [[*map(machine.alphabet.index, s)] + [-100] * (5 - len(s)) for s in strings]
    )
    module = compiled(name).to_torch(stepwise)
    logits = module(symbols, torch.tensor([len(s) for s in strings]))
    assert (logits > 0).tolist() == [machine.accepts(s) for s in strings]
    assert (module(symbols[:3, :0]) > 0).tolist() == [True] * 3
    assert module.state_dict().keys() == compiled(name).tensors.keys()


def test_hooks_can_patch_the_state():
    network = compiled("anbn")
    module, aab = network.to_torch(stepwise=True), torch.tensor([[0, 0, 1]])
    counter = torch.tensor([unit.startswith("counter") for unit in network.units]).float()
    steps = []

    def forget_the_first_a(_module, _inputs, cells):
        steps.append(cells)
        return cells - counter if len(steps) == 1 else cells

    assert module(aab) < 0
    module.memory.register_forward_hook(forget_the_first_a)
    assert module(aab) > 0
    assert len(steps) == 3


def test_stack_rnn_is_differentiable():
    torch.manual_seed(0)
    module = hardwire.StackRNN(3, 4, 2).double()
    symbols, weights = torch.randint(3, (2, 5)), dict(module.named_parameters())

    def logits(*values):
        return torch.func.functional_call(module, dict(zip(weights, values, strict=True)), symbols)

    assert torch.autograd.gradcheck(logits, tuple(weights.values()), fast_mode=True)
    module(symbols).sum().backward()
    assert all(weight.grad.abs().sum() > 0 for weight in weights.values())


def test_the_pointer_gives_way_when_an_action_turns_soft(tmp_path):
    network = compiled("dyck2")
    unit = next(i for i, name in enumerate(network.units) if '"]"' in name and "empty" not in name)

    def soften(tensors):
        for column in (0, unit):
            tensors["stack.action.weight"][:, column] += [32, -32]

    soft = edited(network, soften)
    soft.save(tmp_path / "soft.safetensors")
    strings = [s for s in strings_up_to(network.alphabet, 6) if len(s) == 6]
    symbols = torch.tensor([[*map(network.alphabet.index, s)] for s in strings])
    with torch.no_grad():
        pointed = soft.to_torch()(symbols)
        assert not torch.equal(pointed, network.to_torch()(symbols))
    assert torch.equal(pointed, soft.to_torch()(symbols))
    assert (pointed > 0).tolist() == Stock(tmp_path / "soft.safetensors").accepts(strings)


def test_a_one_hot_step_does_the_same_work_at_any_depth():
    class Counting(TorchDispatchMode):
        values = 0

        def __torch_dispatch__(self, function, _types, args=(), kwargs=None):
            result = function(*args, **kwargs or {})
            if isinstance(result, torch.Tensor) and not function._schema.is_mutable:
                self.values += result.numel()
            return result

    def work(depth):
        with torch.no_grad(), Counting() as counting:
            module(torch.zeros(1, depth, dtype=torch.int64))
        return counting.values

    module = compiled("dyck2").to_torch()
    assert work(300) - work(200) == work(200) - work(100)
