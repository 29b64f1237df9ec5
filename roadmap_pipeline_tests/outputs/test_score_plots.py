from roadmap_pipeline.evaluation.metrics import evaluate
from roadmap_pipeline.evaluation.settings import EvaluationSettings
from roadmap_pipeline.graph.reading.maps import MapReader
from roadmap_pipeline.outputs.plots.scores import report_figures
from roadmap_pipeline_tests.evaluation.maps import lines

STREET = {"inferred_map": lines([(0, 0), (800, 0)])}


def test_the_curves_show_the_scores_at_each_distance():
    position, _ = report_figures(
        evaluate(STREET, EvaluationSettings(), MapReader(lines([(0, 12), (800, 12)])))
    ).values()
    assert [list(curve.get_ydata()) for curve in position.axes[0].lines] == [[0, 0, 1, 1, 1]] * 3


def test_only_the_scores_that_exist_are_drawn():
    (connections,) = report_figures(evaluate(STREET, EvaluationSettings())).values()
    assert len(connections.axes[0].patches) == 1
    assert report_figures(STREET) == {}
