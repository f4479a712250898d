"""No flag for reading files is dropped."""

import bz2
import gzip
import lzma
from pathlib import Path

import pytest
import torch

import hardwire

from support.checkpoints import Model
from support.common import compiled, example


@pytest.mark.parametrize(
    ("path", "flag"),
    [
        ("m.machine", "--start=q"),
        ("m.machine", "--epsilon="),
        ("m.machine", "--activation=relu"),
        ("m.dot", "--accept-class=0"),
        ("m.dot", "--accept-by=empty-stack"),
        ("m.jff", "--accept-by=empty-stack"),
        ("n.pt", "--labels=list"),
    ],
)
def test_a_flag_that_no_file_can_obey_is_refused(path, flag, cli):
    (compiled if path == "n.pt" else example)("parity").save(path)
    status, _, err = cli("run", path, "1", flag)
    assert (status, f"{flag.partition('=')[0]} does not apply to {path}" in err) == (2, True)


def test_so_is_a_keyword_of_load():
    with pytest.raises(hardwire.HardwireError, match="`describe` does not apply"):
        hardwire.load("example:parity", describe={"head": "next"})


def test_each_file_gets_the_flags_that_it_can_obey(cli):
    Path("m.dot").write_text(
        "digraph { q [shape=doublecircle]; q -> q [label=0]; q -> q [label=1] }"
    )
    models = {"no": Model("tanh"), "yes": Model("tanh")}
    models["no"].out.bias.data[:], models["yes"].out.bias.data[:] = -9, 9
    torch.save({name: model.state_dict() for name, model in models.items()}, "n.pt")
    asked = "verify", "m.dot", "n.pt", "--start=q", "--activation=tanh"
    assert [cli(*asked, f"--weights={name}")[0] for name in models] == [1, 0]


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz"])
def test_a_packed_file_takes_the_flags_of_its_format(suffix, cli):
    pack = {"gz": gzip, "bz2": bz2, "xz": lzma}[suffix].compress
    example("dyck2").save("m.jff")
    Path(f"m.jff.{suffix}").write_bytes(pack(Path("m.jff").read_bytes()))
    said = cli("run", f"m.jff.{suffix}", "()", "(]", "--accept-by=final-state")
    assert said[:2] == (0, "accept\nreject\n")
    tenths = b"\\data\\\nngram 1=2\n\\1-grams:\n-1 a\n-1 </s>\n\\end\\\n"
    Path(f"m.lm.{suffix}").write_bytes(pack(tenths))
    status, out, _ = cli("run", f"m.lm.{suffix}", "a", "--rescale")
    assert (status, out.split()[-2:]) == (0, ["perplexity", "2"])
