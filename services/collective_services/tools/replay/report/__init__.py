"""A backtest as one HTML file, with no script and nothing to fetch."""

from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from collective_services.tools.replay import summary
from collective_services.tools.replay.backtest import ReplayResult, figures_of
from collective_services.tools.replay.report.charts import chart_of

PLOTS_IN_ALL = 120  # shared by the recordings, of which each has at least one


def render(results: Sequence[ReplayResult]) -> str:
    figures = figures_of(results)
    plots_each = max(1, PLOTS_IN_ALL // len(results))
    sections = [
        {
            "result": result,
            "headline": summary.headline(own),
            "charts": [chart_of(plot, result) for plot in result.plots[:plots_each]],
        }
        for result, own in zip(results, figures["recordings"], strict=True)
    ]
    templates = Environment(
        loader=PackageLoader(__name__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template("report.html").render(
        headline=summary.headline(figures), table=summary.table(figures), sections=sections
    )
