import io

import numpy as np
import pytest
from PIL import Image

from farreach.analysis.figures import plots
from farreach.analysis.figures.canvas import look, saved, styled
from farreach.analysis.pages.curve_sections import mean_curve
from farreach.analysis.results.latex import tabular
from farreach.analysis.results.pooling import Result, pools
from farreach.analysis.results.tables import Table

LONG = "WWWW " * 30


@pytest.mark.parametrize("kind", ["loss", "legend", "axis"])
def test_no_label_runs_off_a_figure(kind):
    places = np.array([1, 2])
    series = plots.Series(LONG if kind == "legend" else "a", look(0), [0.2, 0.8])
    with styled():
        if kind == "loss":
            figure = plots.loss(LONG, places, np.array([-1.234e-7, -1.235e-7]))
        else:
            figure = plots.learning([(places, series)], "x", LONG if kind == "axis" else "y")
        picture = np.array(Image.open(io.BytesIO(saved(figure, "png", dpi=100))).convert("L"))
    assert picture[[0, -1]].min() == picture[:, [0, -1]].min() == 255
    assert max(picture.shape) > 1000


def test_a_mean_curve_begins_where_all_seeds_have_and_holds_one_that_has_finished():
    def result(seed, *points):
        progress = [{"seconds": x, "y": y} for x, y in points]
        return Result(str(seed), seed, {"method": "cqm"}, {}, progress=progress)

    (pool,) = pools([result(0, (1, 0.0), (3, 1.0)), result(1, (2, 0.1), (6, 0.5))])
    places, means = mean_curve(pool, "seconds", lambda record: record["y"])
    assert places.tolist() == [2, 3, 6]
    assert [mean.value for mean in means] == pytest.approx([0.3, 0.6, 0.75])


def test_a_label_stays_text_in_latex_and_intervals_go_under_their_values():
    table = Table(["Experiment", "0-4 m"], [["[50% & $\\x_1$]\n<", "0.50 [0.25, 0.75]"]])
    assert tabular(table).splitlines()[2:6] == [
        r"Experiment & 0--4 m \\",
        r"\midrule",
        r"{}[50\% \& \$\textbackslash{}x\_1\$] \textless{} & 0.50 \\",
        r" & {\scriptsize [0.25, 0.75]} \\",
    ]
