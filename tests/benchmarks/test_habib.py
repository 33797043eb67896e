import numpy as np
import pytest
from click.testing import CliRunner

from benchmarks import habib
from changekit.demo import write_sample


def run(*words):
    return CliRunner(env={"CHANGEKIT_DATA": None}).invoke(habib.main, [str(w) for w in words])


def kappas(output):
    """The kappa of each row of the first table."""
    rows = [line.split(" | ") for line in output.split("###")[1].strip().splitlines()[4:]]
    return {row[0].removeprefix("| "): float(row[3]) for row in rows}


def test_only_the_rbf_solves_the_toy_problem(tmp_path):
    found = kappas(run("--only", "figure-1", "--repeats", 2, "--pictures", tmp_path).stdout)
    assert found["RBF"] > 0.6 > max(found["Linear"], found["Polynomial"])
    assert [path.name for path in tmp_path.iterdir()] == ["habib-figure-1.png"]


def test_table_1_scores_every_kernel_and_criterion(tmp_path):
    write_sample(tmp_path / "pairs" / "flood", 96)
    found = kappas(run("--only", "table-1", "--repeats", 1, "--data", tmp_path).stdout)
    assert len(found) == 8
    assert found["Additive, `kcost`"] > 0.5


def test_real_experiments_ask_for_their_data():
    result = run("--only", "goma")
    assert result.exit_code != 0
    assert "--data" in result.stderr


def test_the_best_possible_accuracy_is_that_of_the_likelihood_ratio():
    random, deviations = np.random.default_rng(0), np.array([0.7, 1, 2])
    truth = random.random(200_000) < 0.3
    copies = truth[:, None] + random.normal(0, deviations, (len(truth), 3))
    log_odds = ((copies - 0.5) / deviations**2).sum(axis=1) + np.log(0.3 / 0.7)
    expected = np.mean((log_odds > 0) == truth)
    assert habib.bayes_accuracy(deviations, 0.3) == pytest.approx(expected, abs=0.003)
