from pathlib import Path

import numpy as np
import pytest

from synthsift.evaluation.leak import find_leak
from synthsift.evaluation.looks import Shape
from synthsift.evaluation.outcomes import choose
from synthsift.evaluation.page import render_page
from synthsift.evaluation.plots import FUSED, plots_of
from synthsift.evaluation.terminal import print_report
from synthsift.events import Failure
from tests.evaluation.made_up import outcome, outcomes, report_of, run_of


def goals(report):
    return {(g.measure, g.tier): (g.measured and round(g.measured.value, 3), g.met) for g in report.goals}


def test_tasks_keep_their_own_reals():
    files = [
        *outcomes("photo", "real", [0.1, 0.2], source="camera"),
        *outcomes("made", "generated", [0.8], source="flux"),
        *outcomes("crop", "real", [0.99] * 3, kind="facecrop", source="swaps"),
        *outcomes("swapped crop", "faceswap", [0.5], kind="facecrop", source="swaps"),
        *outcomes("original", "real", [0.7] * 4, kind="video", source="swaps"),
        *outcomes("swap", "faceswap", [0.65, 0.75], kind="video", source="swaps"),
        *outcomes("clip", "real", [0.1] * 5, kind="video", source="cctv"),
        *outcomes("dream", "generated", [0.4], kind="video", source="sora"),
    ]
    found = {
        r.task: (r.overall.reals, r.overall.fakes, r.overall.auc.value) for r in report_of(web=files).results
    }
    assert found == {
        "Images": (2, 1, 1),
        "Face crops": (3, 1, 0),
        "Face-swap video": (4, 2, 0.5),
        "Generated video": (5, 1, 1),
    }


def test_each_goal_is_measured_on_its_own_files():
    reals = [
        *outcomes("photo", "real", [0.1] * 90 + [0.5] * 4, content="photo", source="a"),
        *outcomes("portrait", "real", [0.2] * 5 + [0.9], content="face", source="b", paired=True),
    ]
    swaps = [
        *outcomes("original", "real", [0.2, 0.4], kind="video", source="easy"),
        *outcomes("swap", "faceswap", [0.5], kind="video", source="easy"),
        *outcomes("other original", "real", [0.6, 0.8], kind="video", source="hard"),
        *outcomes("other swap", "faceswap", [0.7], kind="video", source="hard"),
    ]
    web, harsh = (
        [*reals, *swaps, *outcomes("made", "generated", scores, source="b", paired=True)]
        for scores in ([0.6, 0.95], [0.15, 0.95])
    )
    found = goals(report_of(web=web, harsh=harsh))
    assert {measure: value for (measure, tier), value in found.items() if tier == "web"} == {
        "Images, AUC": (0.995, True),
        "Paired sources, AUC": (0.917, True),
        "Images caught at 1% false positives": (1, True),
        "Real images flagged": (0.01, False),
        "Real images sent to review": (0.04, True),
        "Real images flagged: face": (0.167, False),
        "Real images flagged: photo": (0, True),
        "Face-swap video, AUC: easy": (1, True),
        "Face-swap video, AUC: hard": (0.5, False),
    }
    assert found["Images, AUC lost from web to harsh", "harsh"] == (0.045, False)


def test_recall_is_not_given_at_a_rate_that_the_reals_cannot_show():
    files = outcomes("r", "real", [0.1] * 99) + outcomes("f", "generated", [0.9])
    assert report_of(web=files).results[0].overall.recall is None
    assert report_of(0.02, web=files).results[0].overall.recall.value == 1


def test_provenance_never_helps():
    declared = outcome("f", "generated", 0.1, label={"decision": "flag", "decided_by": "provenance"})
    assert report_of(clean=[declared]).results[0].overall.fakes_flagged.value == 0


def test_a_signal_is_measured_where_it_spoke():
    files = [
        outcome("r", "real", 0.1, signals={"f2c": 0.9, "face": None}),
        outcome("grey", "real", 0.1, signals={"f2c": None, "face": None}),
        outcome("f", "generated", 0.9, signals={"f2c": 0.2, "face": None}, generator="flux"),
    ]
    (result,) = report_of(clean=files).results
    assert [(name, f.auc.value, f.unscored) for name, f in result.by_signal.items()] == [("f2c", 0, 1)]
    assert (result.by_generator["flux"].auc.value, result.by_generator["flux"].borrowed) == (1, "reals")


def test_files_without_a_score_are_shown(capsys):
    failed = {"media": None, "error": Failure(code="damaged", message="cut short")}
    files = [
        outcome("fine", "real", 0.1),
        outcome("tiny", "real", None, label={"reasons": ["too_small"]}),
        outcome("[red]broken\x1b[2J", "generated", None, kind="", label=failed),
    ]
    print_report(report_of(clean=files))
    printed = capsys.readouterr().out
    assert "3 files, 2 without a score" in printed
    assert "1 too_small (clean), 1 damaged (clean)" in printed
    assert r"[red]broken\x1b[2J" in printed


def test_a_comparison_lists_the_flips():
    before = outcomes("r", "real", [0.1, 0.2, 0.6]) + outcomes("f", "generated", [0.4])
    after = outcomes("r", "real", [0.95, 0.3, 0.1]) + outcomes("f", "generated", [0.2])
    comparison = report_of(against=run_of(web=before), web=after).comparison
    assert [(f.file, f.before, f.after, f.better) for f in comparison.flips] == [
        ("r0", "allow", "flag", False),
        ("r2", "review", "allow", True),
    ]
    (change,) = comparison.changes
    assert (change.auc_before, change.auc_change.value) == pytest.approx((2 / 3, -1 / 3))


def test_a_larger_sample_holds_a_smaller_one():
    examples = [found.example for found in outcomes("r", "real", [0] * 100)]
    assert set(choose(examples, [], 10)) < set(choose(examples, [], 20))
    assert choose(examples, [], 10) != examples[:10]


def leak_of(width_of):
    rng, files, shapes = np.random.default_rng(0), [], {}
    for source in range(60):
        truth = ("real", "generated")[source % 2]
        width = width_of(truth, rng)
        for found in outcomes(f"{source}-", truth, [0.5] * 5, source=str(source)):
            files.append(found)
            shapes[found.example.path] = Shape(width, 500, 0.2, "jpeg")
    return find_leak(files, shapes)


def test_the_leak_check_finds_a_size_that_gives_the_label_away():
    leak = leak_of(lambda truth, rng: int(rng.integers(600, 900)) if truth == "real" else 512)
    assert (leak.auc.value, leak.folds_by) == (1, "source")


def test_the_leak_check_gets_no_credit_for_knowing_a_source():
    assert leak_of(lambda _, rng: int(rng.integers(300, 900))).auc.value < 0.7


def test_the_page_keeps_names_as_text_and_shows_the_worst_first():
    name = "<script>alert(1)</script>"
    files = [*outcomes("r", "real", [0.1, 0.6, 0.99], source=name), *outcomes("f", "generated", [0.95, 0.2])]
    asked = []
    page = render_page(
        report_of(web=files), run_of(web=files), name, lambda path, *_: asked.append(path) or b"x"
    )
    assert asked == [Path("r2"), Path("r1"), Path("f1")]
    assert "<script" not in page
    assert "&lt;script&gt;" in page
    assert page.count("<svg") == 3
    assert "://" not in page


def test_one_fake_gives_no_confidence():
    files = outcomes("r", "real", [0.1] * 50) + outcomes("f", "generated", [0.9])
    auc = report_of(web=files).results[0].overall.auc
    assert (auc.value, auc.low, auc.high) == (1, 0, 1)


def test_a_constant_score_is_drawn_as_chance():
    roc, precision, _ = plots_of(outcomes("r", "real", [0.5] * 3) + outcomes("f", "generated", [0.5]), [])
    across, up = np.array(roc.lines[FUSED]).T
    assert np.interp(2 / 3, across, up) == pytest.approx(0.1, abs=0.005)
    assert precision.lines[FUSED] == [(0, 0.25), (1, 0.25)]
