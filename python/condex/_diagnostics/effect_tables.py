"""The result of `effects`, as text, HTML or a picture."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from condex._diagnostics.drawing import (
    BLUE,
    GREY,
    LITERAL,
    RED,
    drawn_features,
    label_axis,
    panels,
    short_label,
)
from condex._diagnostics.layout import Section, as_html, as_text
from condex._input import checks
from condex._typing import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

type EffectTable = dict[str, Array]

_MAX_PRINTED, _MAX_DRAWN, _MAX_DRAWN_LEVELS = 12, 6, 20
_SCALES = {"identity": "effect", "log": "relativity", "logit": "log-odds", "softmax": "score"}


class Effects(dict[str, EffectTable]):
    """Each column's table by its name, with the strongest effect first."""

    def __init__(self, tables: dict[str, EffectTable], outputs: list[str], link: str) -> None:
        """What depends on the output comes with shape (bins, outputs)."""
        self._outputs, self._link = outputs, link
        for name in sorted(tables, key=lambda name: -_strength(tables[name])):
            self[name] = _long(tables[name], outputs)

    def plot(self, features: Sequence[str] | None = None, output: int = -1) -> "Figure":
        """See `condex.plot.effects`."""
        names = drawn_features(features, list(self), _MAX_DRAWN)
        count = len(self._outputs)
        checks.integer("output", output, -count, count - 1)
        figure, cells = panels(len(names), stacked=2)
        for name, (upper, lower) in zip(names, cells, strict=True):
            table = {key: values.reshape(count, -1)[output] for key, values in self[name].items()}
            self._draw(table, upper, lower)
            levels = 0 if "value" in table else len(table["bin"])
            part = f" ({_MAX_DRAWN_LEVELS} of {levels})" if levels > _MAX_DRAWN_LEVELS else ""
            upper.set_title(short_label(name, 24) + part, loc="left", fontweight="bold", **LITERAL)
        title = short_label(self._outputs[output])
        handles = [*lower.get_legend_handles_labels()[0], upper.containers[0]]
        legend = figure.legend(handles=handles, loc="outside lower center", ncols=3, frameon=False)
        legend.set_title(title)
        legend.get_title().set(**LITERAL)
        return figure

    def _draw(self, table: EffectTable, upper: "Axes", lower: "Axes") -> None:
        """Bins are evenly spaced, so that a long tail does not squeeze the rest."""
        shown = np.arange(len(table["bin"]))
        if "value" not in table:
            shown = np.sort(np.argsort(-table["weight"], kind="stable")[:_MAX_DRAWN_LEVELS])
        table = {key: values[shown] for key, values in table.items()}
        places = np.arange(len(shown))
        # Only neighbouring numbers are joined.
        joined = int(np.sum(table["value"] == table["value"])) if "value" in table else 0

        def curve(ax: "Axes", values: Array, marker: str, **style: Any) -> None:
            ax.plot(places, values, marker, markersize=4, **style)
            ax.plot(places[:joined], values[:joined], linewidth=1.2, color=style["color"])

        is_relative = "relativity" in table
        heights = 0.3 * table["weight"] / table["weight"].max()
        bars: dict[str, Any] = {
            "color": GREY,
            "alpha": 0.3,
            "transform": upper.get_xaxis_transform(),
        }
        upper.bar(places, heights, label="weight", **bars)
        upper.axhline(float(is_relative), color="black", linewidth=0.6)
        curve(upper, table["relativity" if is_relative else "effect"], "o", color="black")
        upper.set_ylabel(_SCALES[self._link])
        if "actual" in table:
            curve(lower, table["actual"], "s", color=RED, label="actual")
        curve(lower, table["expected"], "o", color=BLUE, label="expected")
        lower.set_ylabel("mean")
        label_axis(lower, _tick_labels(table, joined), thin=joined > 0)

    def __repr__(self) -> str:
        return as_text(self._sections())

    def _repr_html_(self) -> str:
        return as_html(self._sections())

    def _sections(self) -> list[Section]:
        sections = []
        for name, table in list(self.items())[:_MAX_PRINTED]:
            columns = [[key, *map(_cell, values.tolist())] for key, values in table.items()]
            sections.append(Section(name, list(zip(*columns, strict=True))))
        if hidden := len(self) - len(sections):
            sections.append(Section(f"{hidden} column(s) with weaker effects are not shown."))
        return sections


def _strength(table: EffectTable) -> float:
    return float(np.average(np.abs(table["effect"]).mean(axis=1), weights=table["weight"]))


def _long(table: EffectTable, outputs: list[str]) -> EffectTable:
    """With one row for each output and bin."""
    if "actual" in table:
        actual, expected = table["actual"], table["expected"]
        ratios = np.full_like(actual, np.nan)
        np.divide(actual, expected, out=ratios, where=(expected > 0) & (actual >= 0))
        table = table | {"actual_over_expected": ratios}
    named = {"output": np.array(outputs, object).repeat(len(table["bin"]))}
    return (named if len(outputs) > 1 else {}) | {
        key: np.tile(values, len(outputs)) if values.ndim == 1 else values.T.ravel()
        for key, values in table.items()
    }


def _tick_labels(table: EffectTable, numbers: int) -> list[str]:
    values: Any = table["value"][:numbers] if numbers else np.empty(0)
    if values.dtype.kind == "M":
        is_daily = len(np.unique(values.astype("datetime64[D]"))) == numbers
        texts = np.datetime_as_string(values, "D" if is_daily else "s").tolist()
    else:
        choices = ([f"{float(f'{v:.{digits}g}'):.12g}" for v in values] for digits in range(2, 13))
        texts = next((own for own in choices if len(set(own)) == numbers), list(map(str, values)))
    return [*texts, *table["bin"][numbers:]]


def _cell(value: Any) -> str:
    if value is None or value != value:
        return "-"
    if isinstance(value, int) or (isinstance(value, float) and 1e4 <= abs(value) < 1e12):
        return f"{value:,.0f}"
    return f"{value:.4g}" if isinstance(value, float) else str(value)
