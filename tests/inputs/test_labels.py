"""Which text is a label, how labels are matched, and categories that have an order."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import condex
import onnx_outputs
from condex import _core
from condex._input.tables import open_table, read_for_fit

NUMBERS = np.random.default_rng(0).uniform(1, 5000, 200)
WHOLE = NUMBERS.astype(int)
DATES = pd.date_range("2019-01-01", periods=200, freq="9013min")


def column_of(values, categorical=None):
    X = values if isinstance(values, condex.Batches) else pd.DataFrame({"c": values})
    return read_for_fit(open_table(X), categorical)[1].column(0)


def written(style, numbers):
    return [style.format(number) for number in numbers]


QUANTITIES = ["{:.1f}", "${:,.2f}", "{:.2f}%", "{:.1f} kg", "{:.0f}kg", "€ {:.0f}", "USD {:.2f}"]
QUANTITIES += ["({:,.0f})", "{:.2e}", "{:.0f} m2", "{:.1f}°C", "{:.0f} km/h", "R$ {:.2f}"]
QUANTITIES += ["USD{:.2f}", "EUR {:.0f}", "kr {:.2f}", "Rs. {:,.0f}", "PLN {:.2f}", "{:.1f} m/s2"]
QUANTITIES += ["{:.1f} out of 5", "{:.1f}/10", "{:.2f} ± 0.1", "{:.1f} L/100km", "approx. {:.1f}"]
GAPS = ["TBD", "x", "not known", "#DIV/0!", "<5", "5000+", "inf"]
DATE_STYLES = ["%d %b %Y", "%m/%d/%y", "%d-%b-%Y", "%Y-%m", "%H:%M:%S", "%d.%m.%Y", "%B %d, %Y"]
DATE_STYLES += ["%I:%M %p", "%Y.%m.%d %H:%M", "%b-%y", "%G-W%V", "%a, %d %b %Y %T GMT", "%m/%Y"]
DATE_STYLES += ["%Y%m%d", "%Y%m%d%H%M%S", "%G-W%V-%u", "%d. März %Y", "%d de enero de %Y"]
DATE_STYLES += ["%F %T America/New_York", "%FT%T+01:00[Europe/Oslo]", "%d/%b/%Y:%T", "FY%Y Q1"]
UNCONVERTED = {
    **{style: ("numbers", written(style, NUMBERS)) for style in QUANTITIES},
    **{style: ("dates", DATES.strftime(style)) for style in DATE_STYLES},
    "decimal comma": (
        "numbers",
        [f"{n:,.2f}".replace(",", " ").replace(".", ",") for n in NUMBERS],
    ),
    "hours": ("numbers", [f"{n // 60}h {n % 60}m" for n in WHOLE]),
    "seconds": ("numbers", [f"{n // 3600}h {n // 60 % 60}m {n % 60}s" for n in WHOLE]),
    "minutes": ("numbers", written("{:02} min", WHOLE % 60)),
    "heights": ("numbers", [f"{4 + n % 3}'{n % 11}\"" for n in WHOLE]),
    **{gap: ("numbers", [*map(str, WHOLE), gap]) for gap in GAPS},
    "one gap": ("numbers", [*map(str, range(5000)), "?"]),
    "ages": ("numbers", [*map(str, range(18, 80)), "N/A"]),
    "quarters": ("dates", DATES.to_period("Q").astype(str)),
    "durations": ("dates", (DATES - DATES[0]).astype(str)),
    "ISO with a gap": ("dates", [*DATES.astype(str), "?"]),
}
CODES = ["{}", "{:05}", "A{}", "SKU-{:06}", "store {}", "#{}", "{0:05}-{0:04}", "555-{0:03}-{0:04}"]
CODES += ["INV {}", "9{:04}X", "{:04}-ABC", "2020{:04}", "Room {} (2.5 m)"]
LABELS = {
    **{style: written(style, WHOLE) for style in CODES},
    "postcodes with a gap": [*written("9{:04}", WHOLE), "?"],
    "padded with a gap": [*written("{:04}", WHOLE), "unknown"],
    "Dutch": [f"{1000 + n} {chr(65 + n % 26)}B" for n in WHOLE],
    "Polish": [f"{n % 90:02}-{n % 900:03}" for n in WHOLE],
    "Swedish": [f"{100 + n % 900} {n % 90:02}" for n in WHOLE],
    "British": [f"SW{n % 20} {n % 9}AA" for n in WHOLE],
    "hexadecimal": [f"{n * 2654435761 % 2**32:08x}" for n in WHOLE.tolist()],
    "diagnoses": [f"E{n % 90}.{n % 10}" for n in WHOLE],
    "addresses": [f"192.168.{n % 9}.{n % 250}" for n in WHOLE],
    "bands": ["10-19", "20-29", "30-39"],
    "thresholds": ["<7.25", ">=7.25"],
    "terms": ["36 months", "60 months"],
    "chromosomes": [*map(str, range(1, 23)), "X", "Y"],
    "house numbers": [*map(str, WHOLE), "12B"],
    "systems": [f"iOS {10 + n % 7}.{n % 3}" for n in WHOLE],
    "versions": [f"release {n % 9}.{n % 7}.{n % 5}" for n in WHOLE],
    "doors": ["2", "3", "4", "5more"],
    "months": DATES.strftime("%b"),
}


@pytest.mark.parametrize(("kind", "values"), UNCONVERTED.values(), ids=UNCONVERTED)
def test_numbers_and_dates_as_text_are_refused_unless_declared(kind, values):
    with pytest.raises(ValueError, match=f"column 'c' holds {kind} as text.*categorical_features"):
        column_of(values)
    assert len(column_of(values, ["c"]).levels) == len(set(values))


@pytest.mark.parametrize("values", LABELS.values(), ids=LABELS)
def test_identifiers_and_postcodes_are_labels(values):
    assert column_of(values).levels.tolist() == sorted(set(values))


def orders(rows, first=0):
    x = np.random.default_rng(first).normal(size=rows)
    return pd.DataFrame({"email": written("user{}@x.org", range(first, first + rows)), "x": x})


@pytest.mark.parametrize(
    "estimator",
    [
        condex.BoostingRegressor(n_estimators=20),
        condex.KernelRegressor(n_landmarks=20),
        condex.Regressor(n_landmarks=20, time="x"),
    ],
    ids=type,
)
def test_an_identifier_is_neither_kept_nor_reported(estimator):
    X, new = orders(300), orders(50, 300)
    X.loc[::7, "email"] = None
    model = estimator.fit(X, X.x).model_
    assert b"@x.org" not in model.to_bytes()
    loaded = condex.Model.from_bytes(model.to_bytes(), strict=True)
    with warnings.catch_warnings(action="error"):
        predictions = loaded.predict(new)
        assert condex.diagnose(loaded, new, new.x).unseen == []
        assert list(condex.effects(loaded, new, new.x)["email"]["bin"]) == ["(missing)"]
    assert np.abs(predictions - new.x).mean() < 0.1
    assert loaded.predict_one(new.iloc[0].to_dict()) == predictions[0]
    assert_allclose(onnx_outputs.run(loaded, new)["prediction"], predictions, atol=1e-3)


def test_labels_are_kept_if_they_repeat_or_are_declared():
    emails = orders(300).email
    assert len(column_of(emails, ["c"]).levels) == 300
    assert len(column_of(emails.astype("category")).levels) == 300
    halves = [pd.DataFrame({"c": emails[:150]}), pd.DataFrame({"c": emails[150:]})]
    assert len(column_of(condex.Batches(halves)).levels) == 0
    assert len(column_of(condex.Batches(halves * 2)).levels) == 300


CITIES = ["Oslo", "New York", "Tromsø", "Łódź", "Αθήνα", "Київ", "Bern", "BERN"]


@pytest.fixture(scope="module")
def by_city():
    X = pd.DataFrame({"city": CITIES * 30, "floor": pd.Categorical([1, 2, 3] * 80)})
    return condex.KernelRegressor(length_scale=1, penalty=1e-3).fit(X, np.arange(240) % 8).model_


def test_a_label_in_another_case_or_spacing_is_the_only_level_that_fits(by_city):
    spellings = {city: city for city in CITIES} | {"bern": None, "Bern ": None, "Osl o": None}
    for city in CITIES[:6]:
        spellings |= dict.fromkeys([city.upper(), city.lower(), f"\xa0{city}\t"], city)
    spellings["new  york"] = "New York"
    given, meant = ([[city, 1] for city in cities] for cities in (spellings, spellings.values()))
    expected = by_city.predict(meant)
    assert len(set(expected)) == len(CITIES) + 1
    assert_array_equal(by_city.predict(given), expected)
    assert_array_equal(list(map(by_city.predict_one, given)), expected)


def test_every_letter_that_is_matched_has_that_case_in_unicode():
    small = [chr(point) for point in range(0x61, 0x2000) if chr(point).islower()]
    capitals = [chr(point) for point in range(0x41, 0x2000) if chr(point).isupper()]
    X = pd.DataFrame({"c": pd.Categorical(small, small, ordered=True)})
    data = _core.Dataset(
        _core.Table.frame([(np.arange(len(capitals), dtype=np.int32), capitals)], len(capitals)),
        read_for_fit(open_table(X), None)[1],
        _core.Objective.regression("squared_error"),
        np.zeros(len(capitals)),
        None,
        None,
    )
    codes = _core.coded_rows(data)[:, 0]
    matched = {c: small[int(code)] for c, code in zip(capitals, codes, strict=True) if code == code}
    assert len(matched) > 300
    assert matched == {capital: capital.lower() for capital in matched}


@pytest.mark.parametrize(
    ("column", "new", "shown"), [("city", "Paris", "'Paris'"), ("floor", 7, "7")]
)
def test_a_batch_of_mostly_unseen_labels_is_reported(by_city, column, new, shown):
    def batch(rows, unseen):
        X = pd.DataFrame({"city": ["Oslo"] * rows, "floor": 1})
        X.loc[rows - unseen :, column] = new
        return X

    for X in batch(10, 6), batch(9000, 5400), condex.Batches([batch(20, 0), batch(30, 30)]):
        with pytest.warns(UserWarning, match=f"column '{column}' .* such as {shown}") as caught:
            by_city.predict(X)
        assert [warning.filename for warning in caught] == [__file__]
    with warnings.catch_warnings(action="error"):
        for X in batch(3, 3), batch(10, 5), batch(9000, 4000), batch(50, 0).assign(city=None):
            by_city.predict(X)


SIZES = ["tiny", "small", "medium", "large", "huge"]


def sized(ranks, levels=SIZES):
    return pd.DataFrame({"size": pd.Categorical.from_codes(ranks, levels, ordered=True)})


@pytest.mark.parametrize("levels", [SIZES, [50, 40, 7, 20, 10]])
@pytest.mark.parametrize("make", [condex.KernelRegressor, condex.BoostingRegressor])
def test_an_ordered_category_is_its_rank(make, levels):
    rng = np.random.default_rng(0)
    ranks = rng.choice([0, 1, 3, 4], 200)
    y = ranks + rng.normal(0, 0.1, 200)
    model = make().fit(sized(ranks, levels), y).model_
    found = model.predict(sized(range(5), levels))
    assert found[1] <= found[2] <= found[3]
    assert_array_equal(found, make().fit(ranks[:, None], y).predict(np.arange(5)[:, None]))
    assert_array_equal(model.predict(pl.DataFrame({"size": levels})), found)
    loaded = condex.Model.from_bytes(model.to_bytes(), strict=True)
    assert_array_equal([loaded.predict_one([level]) for level in levels], found)


def test_a_constraint_holds_on_an_ordered_category():
    ranks = np.arange(300) % 5
    y = np.array([0, 2, 1, 4, 3])[ranks]
    fitted = condex.BoostingRegressor(monotonic_cst={"size": 1}).fit(sized(ranks), y)
    steps = np.diff(fitted.predict(sized(range(5))))
    assert steps.min() >= 0
    assert steps.sum() > 3


def test_pieces_give_one_order_or_are_refused():
    low, high = sized([0, 2], SIZES[:3]), sized([1], SIZES[2:])
    chunks = pa.concat_tables(map(pa.Table.from_pandas, [high, low]))
    for X in condex.Batches([high, low]), condex.Batches([chunks]):
        assert column_of(X).levels.tolist() == SIZES
    for other in sized([0], SIZES[::-1]), sized([0], SIZES[3:]), pd.DataFrame({"size": ["vast"]}):
        with pytest.raises(ValueError, match="column 'size' is ordered, but its partitions"):
            column_of(condex.Batches([low, other]))
    assert column_of(low["size"], ["c"]).kind == _core.ColumnKind.category
