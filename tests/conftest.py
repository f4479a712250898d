import pytest
import torch
from hypothesis import settings

from hardwire.cli.main import main

from support.stock import Stock

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")
torch.set_num_threads(1)  # the test workers already take every core


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs the command in a scratch folder, and gives its exit status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def stock(tmp_path):
    """Saves a network, and loads the file with none of our code."""

    def saved(network):
        network.save(tmp_path / "net.safetensors")
        return Stock(tmp_path / "net.safetensors")

    return saved
