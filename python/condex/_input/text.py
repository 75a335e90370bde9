"""Tells labels from text that is really numbers, dates or times.

A label is read as numerals with something around them. They are a quantity if that is a unit or a
symbol, and a date or time if they fit a calendar or a clock. A column is refused if nine in ten of
its labels are one of those. Whole numbers alone are codes, and so is whatever starts with a letter.
"""

import re
from collections.abc import Sequence

# The labels that are looked at, evenly spaced.
_SAMPLE = 500
# Up to this many whole numbers with a word, such as "36 months" or "4 doors", do well as labels.
_FEW_LABELS = 12
# Quantities share a few units. In "1012 AB" or "14C", the letters are part of a code.
_FEW_UNITS = 3

_NUMERAL = r"(?:\d++(?:[.,'\s]\d{3}(?!\d))*+(?:[.,]\d++)?+|[.,]\d++)(?:e[-+]?\d++)?+"
_QUANTITY = re.compile(
    # A currency may come first, as a symbol or as three capitals and a space.
    rf"(?-i:[A-Z]{{3}}\s|[A-Z]{{1,2}}(?=\$))?[^\w#.,<>≤≥]*+{_NUMERAL}"
    # Its unit may have two parts, as in "2h 30m", or a power, as in "m2".
    rf"(?:\s?[^\W\d_]++\s?{_NUMERAL}\s?[^\W\d_])?\D*+(?:(?<=[mt])[23])?",
    re.IGNORECASE,
)
_WHOLE = re.compile(r"[-+]?\d+(?: \d+)*")
_HAS_FRACTION_OR_SYMBOL = re.compile(r"[.,]\d|[%‰°$¢-¥\u20a0-\u20cf]")
_PLACEHOLDER = re.compile(r"\W*|#?n[./]?a\.?|nan|nat|none|null|missing|unknown", re.IGNORECASE)

_MONTH = re.compile(
    r"jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
    r"|oct(ober)?|(nov|dec)(ember)?"
)
_CALENDAR_WORD = re.compile(
    r"(mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?|days?|st|nd|rd|th|of|at|[ap]m?|m|t|z"
    r"|utc|gmt|[a-z]{1,3}[sd]?t|[qwh年月日]"
)
_CLOCK = re.compile(r"(?<![\d:])\d{1,3}:[0-5]\d(?!\d)")
_WORD = re.compile(r"[^\W\d_]+")
_DIGITS = re.compile(r"\d+")


def refuse_unconverted(labels: Sequence[str], what: str) -> None:
    """Raises ValueError if the labels are numbers, dates or times that nobody converted."""
    sample = [label.strip() for label in labels[:: len(labels) // _SAMPLE + 1]]
    sample = [label for label in sample if not _PLACEHOLDER.fullmatch(label)]
    if not (found := _dates(sample) or _numbers(sample, labels)):
        return
    kind, example, other = found
    beside = "" if other is None else f" beside {other!r}"
    tool = "to_datetime or to_timedelta" if kind == "dates" else "to_numeric"
    raise ValueError(
        f"{what} holds {kind} as text, such as {example!r}{beside}; convert it, for example with "
        f"pandas.{tool}. If they are labels, give it a categorical type or list it in "
        "categorical_features"
    )


type _Finding = tuple[str, str, str | None]


def _nearly_all(kind: str, found: list[str], sample: list[str]) -> _Finding | None:
    if not found or len(sample) - len(found) > len(sample) // 10:
        return None
    return kind, found[0], min(set(sample).difference(found), default=None)


def _dates(sample: list[str]) -> _Finding | None:
    return _nearly_all("dates", list(filter(_is_date_or_time, sample)), sample)


def _is_date_or_time(label: str) -> bool:
    fields, words = _DIGITS.findall(label), _WORD.findall(label.lower())
    if not fields or not all(_MONTH.fullmatch(w) or _CALENDAR_WORD.fullmatch(w) for w in words):
        return False
    if _CLOCK.search(label):
        return True
    years = [field for field in fields if len(field) == 4 and field[0] in "12"]
    rest = sorted(int(field) for field in fields if len(field) <= 2)
    if len(years) > 1 or len(years) + len(rest) < len(fields):
        return False
    if months := sum(1 for word in words if _MONTH.fullmatch(word)):
        return months == 1 and len(fields) <= 2
    if years and len(rest) == 1:
        # A month, a quarter or a week. With a point or a comma it is a decimal.
        return 1 <= rest[0] <= (53 if "w" in words else 12) and not {".", ","} & set(label)
    has_year = bool(years) or len(fields[-1]) == 2
    return len(fields) == 3 and has_year and rest[0] <= 12 and rest[1] <= 31 and rest[1] > 0


def _numbers(sample: list[str], labels: Sequence[str]) -> _Finding | None:
    quantities = [label for label in sample if _QUANTITY.fullmatch(label)]
    if (finding := _nearly_all("numbers", quantities, sample)) is None:
        return None
    kind, example, other = finding
    if evident := next(filter(_HAS_FRACTION_OR_SYMBOL.search, quantities), None):
        return kind, evident, other
    if any(_WHOLE.fullmatch(label) is None for label in quantities):
        units = {tuple(_WORD.findall(label)) for label in quantities}
        has_units = () not in units and len(units) <= _FEW_UNITS
        return finding if has_units and len(labels) > _FEW_LABELS else None
    # Whole numbers were left as text because of a placeholder, unless they are written as codes.
    widths = set(map(len, quantities))
    is_padded = any(label[0] == "0" and len(label) > 1 for label in quantities)
    if is_padded or (len(widths) == 1 and min(widths) >= 5):
        return None
    gap = next((label for label in labels if _PLACEHOLDER.fullmatch(label.strip())), None)
    return None if gap is None else (kind, example, gap)
