"""`kernelkiln bench`. Its clock is replaced, so that nothing here depends on speed."""

from pathlib import Path

import numpy as np
import pytest

import kernelkiln as kk
import support
from kernelkiln.audit import plans, timing
from kernelkiln.cli import main


@kk.kernel("T, T[..., n]", T="f32 f64", domain={"x": (1, 2)})
def scale(factor, x):
    return factor * x


@kk.kernel("f32[m], f32[n]")
def outer(a, b):
    return a[:, None] + b


@kk.kernel("f32[k, m, n]")
def first_and_last(x):
    return x[0], x[-1]


@pytest.fixture(scope="module")
def folder():
    return str(support.build(Path(__file__), (support.LEVELS[0],)))


@pytest.fixture
def timed(monkeypatch):
    """The results of the calls that were timed. The first takes 1 ms, the next 2 ms, and so on."""
    results = []

    def best_times(calls, rounds):
        results.extend(call() for call in calls)
        return [len(results) * 1e-3]

    monkeypatch.setattr(timing, "best_times", best_times)
    return results


def lines(capsys):
    return [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()[1:]]


def test_a_variant_is_timed_beside_its_spec_on_the_same_arguments(folder, timed, capsys):
    extents = ["--extent", "n=1000", "--extent", "...=500"]
    assert main(["bench", folder, __file__, "--only", "scale_f32", *extents]) == 0
    assert lines(capsys) == ["scale_f32 1.0 ms 4.0 2.0 ms 2.0x ...=500 n=1000"]
    ours, numpys = timed
    assert ours.shape == (500, 1000)
    support.assert_same(ours, numpys)
    assert np.abs(ours).max() <= 2.001 * np.abs(ours).min()


def test_without_specs_every_variant_is_timed_alone_at_about_a_million_elements(
    folder, timed, capsys
):
    assert main(["bench", folder]) == 0
    assert lines(capsys) == [
        "scale_f32 1.0 ms 8.4 - - ...=1024 n=1024",
        "scale_f64 2.0 ms 8.4 - - ...=1024 n=1024",
        "outer 3.0 ms 1.4 - - m=1024 n=1024",
        "first_and_last 4.0 ms 0.3 - - k=64 m=64 n=64",
    ]


def test_the_other_extents_make_room_for_a_long_one(folder, timed, capsys):
    assert main(["bench", folder, "--only=outer", "--extent=n=30000"]) == 0
    assert timed[0].shape == (32, 30000)


def test_a_kernel_that_refuses_its_extents_is_reported_and_the_rest_go_on(folder, timed, capsys):
    assert main(["bench", folder, "--extent=k=0", "--extent=n=2"]) == 1
    assert "first_and_last cannot run with k=0" in lines(capsys)[-1]
    assert len(timed) == 3


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["--only=nothing"], "has no kernel or variant nothing"),
        (["--only=outer", "--extent=k=3"], "has the extent k\nnote: the extents are m, n"),
        ([str(support.ROOT / "kernels/fused/rows.py")], "has no kernel softmax"),
    ],
)
def test_a_name_that_the_library_lacks_is_an_error(folder, timed, capsys, words, complaint):
    assert main(["bench", folder, *words]) == 1
    assert complaint in capsys.readouterr().err
    assert not timed


def test_a_device_that_the_library_has_no_code_for_is_reported(folder, timed, capsys):
    assert main(["bench", folder, "--only=outer", "--device=hip"]) == 1
    assert "outer cannot run" in lines(capsys)[0]


def test_the_plans_of_a_call_follow_its_time(folder, timed, capsys):
    assert main(["bench", folder, "--only=outer", "--plan", "--extent=m=10", "--extent=n=200"]) == 0
    time, subject, *facts, machine = lines(capsys)
    assert time.startswith("outer 1.0 ms")
    assert subject == "1. elementwise over 10 x 200, on 1 thread"
    assert {"blocks 1 of 10 x 200", "packed nothing", "scratch none"} <= set(facts)
    assert machine.startswith(f"planned for {support.LEVELS[0]} with the tuning of ")


def test_every_kind_of_plan_can_be_printed(timed, capsys):
    folder = support.build(support.ROOT / "tests/audit/planned.py", (support.LEVELS[0],))
    assert main(["bench", str(folder), "--plan", "--extent=m=50", "--extent=n=40000"]) == 0
    text = "\n".join(lines(capsys))
    assert "reduction of 50 rows of 40,000, on " in text
    assert "procedure over 50, on " in text
    assert "product of a (50 x 40,000) and b (40,000 x 50), on " in text


def test_a_gpu_has_no_plans_to_print(folder, timed, capsys):
    assert main(["bench", folder, "--plan", "--device=cuda"]) == 1
    assert "--plan is only for the CPU" in capsys.readouterr().err


def test_a_call_with_no_elements_has_no_plan(folder, timed, capsys):
    assert main(["bench", folder, "--only=outer", "--plan", "--extent=m=0"]) == 0
    assert lines(capsys)[1].startswith("no plan")


def test_a_library_that_cannot_report_its_plans_must_be_built_again(
    folder, timed, capsys, monkeypatch
):
    monkeypatch.setattr(plans, "_EXPORT", b"kernelkiln_of_a_later_release")
    assert main(["bench", folder, "--plan"]) == 1
    assert "cannot report its plans\nnote: build it again" in capsys.readouterr().err
    assert not timed


@pytest.mark.parametrize("word", ["extent=n", "extent=n=-1", "extent==3", "device=tpu"])
def test_a_malformed_extent_or_device_is_bad_usage(folder, word):
    with pytest.raises(SystemExit, match="2"):
        main(["bench", folder, f"--{word}"])


def test_each_call_keeps_its_best_time_over_all_rounds(monkeypatch):
    now, durations = [0.0], iter([0.5, 4, 0.25, 8, 1, 2])
    monkeypatch.setattr(timing.time, "perf_counter", lambda: now[0])

    def call():
        now[0] += next(durations)

    assert timing.best_times([call, call], rounds=3) == [0.25, 2]
