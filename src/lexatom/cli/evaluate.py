"""``lexatom evaluate``."""

from lexatom.cli.console import printable
from lexatom.cli.options import Data, Model, ReportOutput
from lexatom.io.options import ReadOptions
from lexatom.io.output import check_report


def evaluate(
    model: Model, data: Data, report: ReportOutput = None, *, reading: ReadOptions
) -> None:
    """Score a saved model on the labelled samples of DATA."""
    from lexatom.workflows.answers import with_answers
    from lexatom.workflows.evaluate import (
        held_out_split,
        report_evaluation,
        score_lines,
        truth_and_predictions,
    )
    from lexatom.workflows.predict import open_model_and_data

    check_report(report, None, [model, data, *(reading.labels or ())])
    classifier, dataset = open_model_and_data(model, data, reading)
    dataset = held_out_split(with_answers(dataset, data, reading))
    for line in score_lines(*truth_and_predictions(classifier, dataset)):
        print(printable(line))
    if report:
        report_evaluation(report, data, classifier, dataset)
