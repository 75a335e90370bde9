"""Tells labels from text that is really numbers, dates or times.

A label is read as numerals with something around them. They are a quantity if that is a unit or a
symbol, or is the same around many fractions; and a date or time if they fit a calendar or a clock.
A column is refused if nine in ten of its labels are one of those. Whole numbers alone are codes,
and so are those that follow a word.
"""

import re
from collections.abc import Sequence

# The labels that are looked at, evenly spaced.
_SAMPLE = 500
# Up to this many whole numbers with a word, such as "36 months" or "4 doors", do well as labels.
_FEW_LABELS = 12
# Beyond this many, labels are no list of versions, or of numbered classes beside an "X".
_MANY_LABELS = 32
# Quantities share a few units. In "1012 AB" or "14C", the letters are part of a code.
_FEW_UNITS = 3

_NUMERAL = r"(?:\d++(?:[.,'\s]\d{3}(?!\d))*+(?:[.,]\d++)?+|[.,]\d++)(?:e[-+]?\d++)?+"
# Other capitals before a whole number are likelier to be those of "SKU 120".
_CURRENCY = r"(?-i:(?:USD|EUR|GBP|JPY|CNY|INR|CHF|CAD|AUD|SEK|NOK|DKK)\s?|[A-Z]{1,2}(?=\$))"
_QUANTITY = re.compile(
    rf"{_CURRENCY}?[^\w#.,<>≤≥]*+{_NUMERAL}"
    # Its unit may have more parts, as in "2h 30m" or 5'11", or a power, as in "m2".
    rf"(?:(?:\s?(?:[^\W\d_]++|')\s?{_NUMERAL})++\s?(?:[^\W\d_]|\"))?\D*+(?:(?<=[mt])[23])?",
    re.IGNORECASE,
)
# A numeral and what is around it, as in "kr 12.50" or "4.5 out of 5", but not "E11.9" or "1.2.3".
_FRAMED = re.compile(rf"((?:[^\W\d_]{{2}}\D*+)?){_NUMERAL}(?![.,]\d)(.*)")
_WHOLE = re.compile(r"[-+]?\d+(?: \d+)*")
_HAS_FRACTION_OR_SYMBOL = re.compile(r"[.,]\d|'\s?\d+\"|[%‰°$¢-¥\u20a0-\u20cf]")
_PLACEHOLDER = re.compile(r"\W*|#?n[./]?a\.?|nan|nat|none|null|missing|unknown", re.IGNORECASE)

_MONTH = re.compile(
    r"jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
    r"|oct(ober)?|(nov|dec)(ember)?"
)
_CALENDAR_WORD = re.compile(
    r"(mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?|days?|st|nd|rd|th|of|at|[ap]m?|m|t|z"
    r"|utc|gmt|[a-z]{1,3}[sd]?t|fy|[qwh年月日]"
)
_CLOCK = re.compile(r"(?<![\d:])\d{1,3}:[0-5]\d(?!\d)")
_YEAR, _DAY = r"(?:19|20)\d\d", r"(?:0?[1-9]|[12]\d|3[01])"
# These are dates in any language, and whatever the name of their zone.
_EVIDENT_DATE = re.compile(
    rf"{_YEAR}(?:0[1-9]|1[0-2])(?=\d\d){_DAY}(?:[T_\s]?(?:[01]\d|2[0-3])(?:[0-5]\d){{1,2}})?"
    rf"|{_DAY}\W+[^\W\d_]{{2}}\D*\W{_YEAR}(?:\W+\d\d?:\d\d.*)?"
    rf"|{_YEAR}\W\d\d\W\d\d\D\d\d:\d\d.*"
)
_WORD = re.compile(r"[^\W\d_]+")
_DIGITS = re.compile(r"\d+")


def refuse_unconverted(labels: Sequence[str], what: str) -> None:
    """Raises ValueError if the labels are numbers, dates or times that nobody converted."""
    sample = [label.strip() for label in labels[:: len(labels) // _SAMPLE + 1]]
    sample = [label for label in sample if not _PLACEHOLDER.fullmatch(label)]
    if not (found := _dates(sample) or _quantities(sample, labels) or _framed(sample, labels)):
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
    if _EVIDENT_DATE.fullmatch(label):
        return True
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
    if years and "w" in words:
        return len(rest) in (1, 2) and rest[-1] <= 53
    if years and len(rest) == 1:
        # A month or a quarter. With a point or a comma it is a decimal.
        return 1 <= rest[0] <= 12 and not {".", ","} & set(label)
    has_year = bool(years) or len(fields[-1]) == 2
    return len(fields) == 3 and has_year and rest[0] <= 12 and rest[1] <= 31 and rest[1] > 0


def _quantities(sample: list[str], labels: Sequence[str]) -> _Finding | None:
    quantities = [label for label in sample if _QUANTITY.fullmatch(label)]
    if (finding := _nearly_all("numbers", quantities, sample)) is None:
        return None
    kind, example, other = finding
    if evident := next(filter(_HAS_FRACTION_OR_SYMBOL.search, quantities), None):
        return kind, evident, other
    numerals = [_DIGITS.findall(label)[0] for label in quantities]
    widths = set(map(len, numerals))
    is_padded = any(numeral[0] == "0" and len(numeral) > 1 for numeral in numerals)
    # Codes have a fixed width. A short one that is padded may still be minutes, as in "05 min".
    if len(widths) == 1 and min(widths) >= (4 if is_padded else 5):
        return None
    if _nearly_all(kind, list(filter(_WHOLE.fullmatch, quantities)), quantities) is None:
        units = {tuple(_WORD.findall(label)) for label in quantities}
        has_units = () not in units and len(units) <= _FEW_UNITS
        return finding if has_units and len(labels) > _FEW_LABELS else None
    if is_padded:
        return None
    # Whole numbers were left as text because of something that stands in for one.
    strays = (label for label in labels if not _WHOLE.fullmatch(label.strip()))
    is_many = len(labels) > _MANY_LABELS
    gap = next((label for label in strays if _is_gap(label.strip(), is_many)), None)
    return None if gap is None else (kind, example, gap)


def _is_gap(label: str, among_many: bool) -> bool:
    """Among many numbers, that is anything but a code such as "12B"."""
    is_code = label.isalnum() and not label.isalpha()
    return bool(_PLACEHOLDER.fullmatch(label)) or (among_many and not is_code)


def _framed(sample: list[str], labels: Sequence[str]) -> _Finding | None:
    matches = list(filter(None, map(_FRAMED.fullmatch, sample)))
    if len(labels) <= _MANY_LABELS or len({match.groups() for match in matches}) > _FEW_UNITS:
        return None
    numerals = (match[0][match.end(1) : match.start(2)] for match in matches)
    if not any(map(_HAS_FRACTION_OR_SYMBOL.search, numerals)):
        return None
    return _nearly_all("numbers", [match[0] for match in matches], sample)
