"""A backtest's figures in words, for the terminal and for the HTML report."""

from typing import Any

Figures = dict[str, Any]


def headline(figures: Figures) -> list[tuple[str, str]]:
    """Each line's title and text."""
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in figures["gaps_by_kind"].items())
    natures = ", ".join(f"{count:,} {name}" for name, count in figures["series_by_nature"].items())
    lines = [
        ("Readings", "{readings:,} in {series:,} series, over {days:,.1f} days".format(**figures)),
        ("Natures", natures or "–"),
        ("Gaps", f"{figures['gaps']:,}" + (f" ({kinds})" if kinds else "")),
        ("Incidents", f"{figures['incidents']:,}"),
        ("Pages", f"{figures['pages']:,} ({_ratio(figures['pages_per_day'])} a day)"),
        ("Band coverage", f"{_share(figures['band_coverage'], 1)} of readings in the 99% band"),
        ("Forecast error", _errors(figures)),
        ("Models adopted", f"{figures['models_adopted']:,}"),
    ]
    if verdicts := figures["verdicts"]:
        lines.append(("Verdicts", ", ".join(f"{n:,} {name}" for name, n in verdicts.items())))
    return lines + [
        (
            f"{alerts.capitalize()} vs labels",
            f"precision {_share(hits['precision'])}"
            f" ({hits['true_alerts']:,} of {hits['alerts']:,}),"
            f" recall {_share(hits['recall'])} ({hits['caught']:,} of {hits['periods']:,} periods)",
        )
        for alerts, hits in (figures["labelled"] or {}).items()
    ]


def table(figures: Figures) -> list[dict[str, str]]:
    """A row for each recording, by column title."""
    rows = []
    for each in figures["recordings"]:
        row = {
            "Room": each["room"],
            "Readings": f"{each['readings']:,}",
            "Gaps": f"{each['gaps']:,}",
            "Pages": f"{each['pages']:,}",
            "In band": _share(each["band_coverage"], 1),
            "Error": _ratio(each["error_vs_best_naive"]),
        }
        if figures["labelled"]:
            hits = each["labelled"] and each["labelled"]["gaps"]
            row["Caught"] = f"{hits['caught']}/{hits['periods']}" if hits else "–"
        rows.append(row)
    return rows


def _errors(figures: Figures) -> str:
    """Less than a day of readings has no yesterday to be set against."""
    if figures["error_vs_last_value"] is None:
        return "–"
    text = f"{_ratio(figures['error_vs_last_value'])} × that of the last value"
    if figures["error_vs_yesterday"] is None:
        return text
    return (
        f"{text}, {_ratio(figures['error_vs_yesterday'])} × yesterday's, "
        f"{_ratio(figures['error_vs_best_naive'])} × the better one's"
    )


def _share(share: float | None, decimals: int = 0) -> str:
    return "–" if share is None else f"{share:.{decimals}%}"


def _ratio(ratio: float | None) -> str:
    return "–" if ratio is None else f"{ratio:.2f}"
