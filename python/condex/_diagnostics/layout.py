"""Sections of plain strings, as text or HTML. Whatever a string holds is shown, never obeyed."""

from collections.abc import Sequence
from html import escape
from textwrap import fill
from typing import NamedTuple

_WIDTH = 96


class Section(NamedTuple):
    title: str
    # The first row is the header.
    table: Sequence[Sequence[str]] = ()
    notes: Sequence[str] = ()
    bullets: Sequence[str] = ()


def printable(text: str) -> str:
    """With control characters spelt out."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def as_text(sections: Sequence[Section]) -> str:
    return "\n\n".join("\n".join(_text_lines(section)) for section in sections)


def _text_lines(section: Section) -> list[str]:
    table = [[printable(cell) for cell in row] for row in section.table]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = [section.title]
    for name, *cells in table:
        padded = [name.ljust(widths[0]), *map(str.rjust, cells, widths[1:], strict=True)]
        lines.append(f"  {'  '.join(padded)}".rstrip())
    for marker, paragraphs in (("  ", section.notes), ("  - ", section.bullets)):
        lines += [
            fill(
                printable(text), _WIDTH, initial_indent=marker, subsequent_indent=" " * len(marker)
            )
            for text in paragraphs
        ]
    return lines


def as_html(sections: Sequence[Section]) -> str:
    # These classes tell a notebook's MathJax to leave dollar signs alone.
    body = "".join(map(_html_section, sections))
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def _element(tag: str, text: str, style: str = "") -> str:
    attribute = f' style="{style}"' if style else ""
    return f"<{tag}{attribute}>{escape(printable(text))}</{tag}>"


def _html_row(tag: str, row: Sequence[str]) -> str:
    cells = [_element(tag, row[0], "text-align:left")]
    for cell in row[1:]:
        alarm = ";color:#d1495b;font-weight:bold" if cell in ("flag", "biased") else ""
        cells.append(_element(tag, cell, f"text-align:right{alarm}"))
    return f"<tr>{''.join(cells)}</tr>"


def _html_section(section: Section) -> str:
    parts = [_element("h4", section.title)]
    if section.table:
        header, *rows = section.table
        body = "".join(_html_row("td", row) for row in rows)
        parts.append(
            f"<table><thead>{_html_row('th', header)}</thead><tbody>{body}</tbody></table>"
        )
    parts += [_element("p", note) for note in section.notes]
    if section.bullets:
        parts.append(f"<ul>{''.join(_element('li', text) for text in section.bullets)}</ul>")
    return "".join(parts)
