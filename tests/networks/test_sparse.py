"""Matrices that are held as their entries, and files that are streamed."""

import runpy
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy

import hardwire
from hardwire.networks import sparse
from hardwire.networks.dtypes import DTYPES
from hardwire.networks.metadata import KEY, encode_metadata
from hardwire.verify import check_proof, verify
from hardwire.verify.checker.domains.boxes import Batch, Box
from hardwire.verify.checker.domains.intervals import Intervals
from hardwire.verify.checker.equations import Equations
from hardwire.verify.proofs import network_digest

from support.common import ROOT, edited

WEIGHTS = "rnn.weight_hh_l0"
RING = hardwire.parse(
    "dfa ring\nalphabet a b\nstart q0\naccept q3\n"
    + "".join(
        f"q{q} -> q{(q + 1) % 70} on a\nq{q} -> q{(q * q + 1) % 67} on b\n" for q in range(70)
    )
)


@pytest.fixture
def all_is_large(monkeypatch):
    monkeypatch.setattr(sparse, "LARGE", 2000)
    monkeypatch.setattr(sparse, "PIECE", 997)


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_streamed_file_is_the_library_s(dtype, tmp_path, request):
    dense = hardwire.compile(RING, dtype=dtype)
    metadata = {KEY: encode_metadata(dense.metadata)}
    request.getfixturevalue("all_is_large")
    hardwire.compile(RING, dtype=dtype).save(path := tmp_path / "net.safetensors")
    assert path.read_bytes() == safetensors.numpy.save(dict(dense.tensors), metadata)
    loaded = hardwire.load(path)
    assert isinstance(sparse.held(loaded.tensors)[WEIGHTS], sparse.Sparse)
    assert network_digest(loaded) == network_digest(dense)
    assert np.array_equal(loaded.tensors[WEIGHTS], dense.tensors[WEIGHTS])


@pytest.mark.parametrize("target", ["srnn", "relu", "gru", "lstm", "stack-rnn"])
def test_a_proof_needs_no_dense_matrix(target, tmp_path, all_is_large, cli):
    def dense(matrix):
        assert matrix.size < sparse.LARGE
        return real.func(matrix)

    real = sparse.Sparse.dense
    (tmp_path / "ring.machine").write_text(str(RING))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sparse.Sparse, "dense", property(dense))
        net = "net.safetensors"
        assert cli("compile", "ring.machine", "--to", target, "--no-proof", "-o", net)[0] == 0
        assert cli("verify", "ring.machine", net, "--dtype", "float64", "--proof", "p")[0] == 0
        assert check_proof("p", RING, hardwire.load(net), dtype="float64").verdict == "proved"


@pytest.mark.parametrize("at", [0, 996, 997, -1])
def test_streaming_misses_no_value(at, tmp_path, all_is_large):
    path = tmp_path / "net.safetensors"
    network = edited(hardwire.compile(RING), lambda tensors: tensors[WEIGHTS].put(at, 1e38))
    network.save(path)
    assert np.array_equal(hardwire.load(path).tensors[WEIGHTS], network.tensors[WEIGHTS])
    path.write_bytes(path.read_bytes().replace(*(np.float32(x).tobytes() for x in (1e38, np.nan))))
    row, column = divmod(at % network.hidden**2, network.hidden)
    with pytest.raises(hardwire.HardwireError, match=rf"\[{row}, {column}\] is NaN"):
        hardwire.load(path)


def test_a_full_matrix_stays_dense(tmp_path, all_is_large):
    network = edited(hardwire.compile(RING), lambda tensors: tensors[WEIGHTS].fill(-0.0))
    network.save(path := tmp_path / "net.safetensors")
    assert np.signbit(sparse.held(hardwire.load(path).tensors)[WEIGHTS]).all()


@pytest.mark.parametrize("target", ["srnn", "gru", "lstm"])
def test_a_step_does_not_depend_on_the_one_before(target):
    network, rng = hardwire.compile(RING, target), np.random.default_rng(0)
    used, kernel = Equations(network).step, Intervals(DTYPES["float32"])
    width = sum(node.size for node in Equations(network).inputs)
    for _ in range(8):
        points = np.where(rng.random((2, width)) < 0.02, 1.0, -1.0)
        x, everything = Batch.of(Box(points, points)), range(used.width)
        fresh = Equations(network).step.run(kernel, x).dense(everything)
        assert np.array_equal(used.run(kernel, x).dense(everything), fresh)


def test_a_late_wrong_move_is_not_proved(all_is_large):
    wrong = hardwire.parse(str(RING).replace("q69 -> q0 on a", "q69 -> q1 on a"))
    assert verify(wrong, hardwire.compile(RING), method="prove").verdict == "unknown"


def test_numpy_knows_each_dtype_as_we_do():
    for arithmetic in DTYPES.values():
        info = ml_dtypes.finfo(arithmetic.storage)
        assert (arithmetic.bits, arithmetic.largest) == (info.nmant + 1, float(info.max))


@pytest.mark.slow
def test_a_new_process_reads_bfloat16_and_otherwise_spares_itself_that_import(tmp_path):
    code = "import hardwire, sys; hardwire.load(sys.argv[1]); sys.exit('ml_dtypes' in sys.modules)"
    for dtype in ("float32", "bfloat16"):
        hardwire.compile(RING, dtype=dtype).save(path := tmp_path / "net.safetensors")
        ran = subprocess.run([sys.executable, "-P", "-c", code, path], capture_output=True)
        assert (ran.returncode, ran.stderr) == (dtype == "bfloat16", b"")


@pytest.mark.slow
def test_ten_thousand_states_fit_in_two_gigabytes(tmp_path):
    spec, net, proof = (tmp_path / name for name in ("a.machine", "a.safetensors", "a.json"))
    timing = runpy.run_path(ROOT / "benchmarks" / "timing.py")
    spec.write_text(timing["random_dfa"](10_000))
    runs = [
        timing["command"]("compile", spec, "--no-proof", "-o", net),
        timing["command"]("verify", spec, net, "--proof", proof, "--time=3600"),
        timing["command"]("check-proof", proof, spec, net),
    ]
    size = net.stat().st_size
    net.unlink()
    assert [run.output.split()[0] for run in runs] == ["wrote", "proved", "proved"]
    assert max(run.megabytes for run in runs) * 2**20 < 2e9 < size
