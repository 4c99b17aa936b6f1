import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from harness import InputError

VALUES = np.random.default_rng(1).normal(size=60).round(3)


def table(times, name="time", **more):
    return pd.DataFrame({name: times, **more, "y": VALUES[: len(times)]}).to_csv(index=False)


def dates(step, spelling, start="2021-01-20", count=60):
    return pd.date_range(start, periods=count, freq=step).strftime(spelling)


DAYS = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d.%m.%y", "%Y/%m/%d", "%Y%m%d"]
DAYS += ["%d %b %Y", "%d-%b-%y", "%B %d, %Y", "%a, %d %b %Y", "%d-%m-%Y"]
HOURS = ["%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M:%SZ", "%d.%m.%Y %H:%M:%S", "%m/%d/%Y %I:%M %p"]
HOURS += ["%Y-%m-%d %H:%M:%S UTC", "%Y-%m-%d %H:%M:%S.%f+02:00"]
MONTHS = ["%Y-%m-%d", "%Y-%m", "%b %Y", "%b-%y", "%m/%Y", "%d/%m/%Y", "%m/%d/%Y", "%Y%m", "%YM%m"]


@pytest.mark.parametrize(
    ("times", "dt", "unit"),
    [
        *((dates("D", spelling), 1, "days") for spelling in DAYS),
        *((dates("6h", spelling), 6, "hours") for spelling in HOURS),
        *((dates("MS", spelling), 1, "months") for spelling in MONTHS),
        (dates("ME", "%Y-%m-%d"), 1, "months"),
        (dates("QE", "%Y-%m-%d"), 3, "months"),
        (dates("YS", "%Y-%m-%d"), 1, "years"),
        (dates("28D", "%Y-%m-%d"), 28, "days"),
        (dates("W-MON", "%G-W%V"), 7, "days"),
        (dates("250ms", "%H:%M:%S.%f"), 0.25, "seconds"),
        (pd.period_range("2001Q1", periods=60, freq="Q").astype(str), 3, "months"),
        (pd.date_range("2021-03-27", periods=60, freq="h", tz="Europe/Berlin"), 1, "hours"),
        (1_700_000_000_000_000_000 + 10 * np.arange(60), 10, "time units"),
        ((np.arange(60) / 30).round(2), 1 / 30, "time units"),
        (1958 + (np.arange(60) / 12).round(3), 1 / 12, "time units"),
    ],
    ids=lambda value: str(value[1]) if hasattr(value, "shape") else "",
)
def test_a_column_of_times_is_an_even_clock_and_no_channel(read_text, times, dt, unit):
    reading = read_text(table(times, "when"))
    assert_array_equal(reading.states[:, 0], VALUES)
    assert reading.problem.dt == pytest.approx(dt, rel=2e-3)
    assert reading.problem.time_unit_name == unit


def test_a_time_can_span_several_columns(read_text):
    parts = table(dates("MS", "%Y"), "Year", Month=dates("MS", "%m"))
    named = table(dates("MS", "%Y"), "Year", Month=dates("MS", "%B"))
    pair = table(dates("h", "%d/%m/%Y"), "Date", Time=dates("h", "%H:%M"))
    for text, unit in ((parts, "months"), (named, "months"), (pair, "hours")):
        reading = read_text(text)
        assert_array_equal(reading.states, VALUES[:, None])
        assert (reading.problem.dt, reading.problem.time_unit_name) == (1, unit)


@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2021-01-01", periods=60, freq="2D", tz="UTC"),
        pd.period_range("2021-01-01", periods=60, freq="2D"),
        pd.timedelta_range(0, periods=60, freq="2D"),
        pd.Index(2.0 * np.arange(60)),
    ],
)
def test_the_index_of_a_data_frame_is_its_time(read, index):
    reading = read(pd.Series(VALUES, index))
    assert_array_equal(reading.states, VALUES[:, None])
    assert reading.problem.dt == 2


def test_dates_that_are_even_either_way_round_ask_which_comes_first(read_text):
    text = table(dates("D", "%d/%m/%Y", "2021-01-01", 12))
    with pytest.raises(InputError, match="line 3: '02/01/2021'.*day_first=true"):
        read_text(text)
    assert read_text(text, day_first=True).problem.time_unit_name == "days"
    assert read_text(text, day_first=False).problem.time_unit_name == "months"


def test_an_unknown_spelling_asks_for_its_pattern(read_text):
    text = table(dates("D", "day %j of %Y"), "date")
    with pytest.raises(InputError, match="date_format"):
        read_text(text)
    assert read_text(text, time="date", date_format="day %j of %Y").problem.time_unit_name == "days"


@given(st.sets(st.integers(1, 58), max_size=6))
def test_absent_rows_are_gaps_on_one_time_axis(read_text, absent):
    frame = pd.DataFrame({"date": dates("MS", "%Y-%m"), "y": VALUES}).drop(list(absent))
    reading = read_text(frame.to_csv(index=False))
    assert_array_equal(
        reading.states[:, 0], np.where(np.isin(range(60), list(absent)), np.nan, VALUES)
    )
    assert (f"Usable: {60 - len(absent)} of 60" in reading.notes) == bool(absent)


def test_a_vast_gap_takes_no_memory(read_text):
    states = read_text(table(np.r_[0:30, 10**12 : 10**12 + 30])).states
    assert_array_equal(states[:, 0], np.insert(VALUES, 30, np.nan))


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (np.random.default_rng(0).uniform(0.5, 1.5, 60).cumsum(), "sampling is uneven"),
        (np.r_[0:40, 40:80:2], "uneven.* by 2 at line 43"),
        (np.r_[0:30, 29:59], "line 32 repeats"),
        (np.r_[0:30, 300, 31:60], "line 33 is out of order"),
    ],
)
def test_uneven_times_are_refused_unless_they_are_to_be_taken_as_even(read_text, times, message):
    with pytest.raises(InputError, match=f"{message}.*assume_even=true"):
        read_text(table(times))
    assert_array_equal(read_text(table(times), assume_even=True).states[:, 0], VALUES)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("T", 20 + VALUES),
        ("N", np.arange(60) ** 2),
        ("reaction time", 5 + VALUES),
        ("I", np.r_[1:61] ** 3),
    ],
)
def test_a_measurement_with_a_name_like_time_or_a_counter_stays_a_channel(read_text, name, values):
    for text in (table(values, name), table(np.arange(60), **{name: values})):
        assert read_text(text).problem.channel_names == [name, "y"]


def test_a_nameless_column_that_rises_unevenly_may_be_either(read_text):
    text = table(np.exp(np.arange(60) / 9)).partition("\n")[2]
    with pytest.raises(InputError, match="time=1 or .*time=false"):
        read_text(text)
    assert read_text(text, time=False).states.shape == (60, 2)


@pytest.mark.parametrize("label", ["trajectory", "patient_id", "place"])
@pytest.mark.parametrize("order", ["label", "time"])
def test_a_long_table_holds_trajectories_of_unequal_lengths(read_text, label, order):
    frame = pd.DataFrame({label: ["a"] * 25 + ["b"] * 35, "t": np.r_[0:25, 0:35] / 2, "y": VALUES})
    reading = read_text(
        frame.sort_values(label if order == "label" else "t", kind="stable").to_csv(index=False)
    )
    assert list(reading.problem.test.groups) == ["a", "b"]
    assert_array_equal(np.concatenate(reading.trajectories)[:, 0], VALUES)


def test_blocks_of_text_with_no_time_may_be_trajectories(read_text):
    text = table(["a"] * 25 + ["b"] * 35, "kind")
    with pytest.raises(InputError, match="trajectory=1 or .*trajectory=false"):
        read_text(text)
    assert list(map(len, read_text(text, trajectory=1).trajectories)) == [25, 35]
    assert len(read_text(text, trajectory=False).states) == 60


def test_neither_odd_spaces_nor_a_total_make_a_trajectory(read_text):
    sites = ["North\xa0Bay"] + ["North Bay"] * 24 + ["South"] * 34 + ["Total"]
    reading = read_text(table(np.r_[0:25, 0:34, 861], site=sites))
    assert list(reading.problem.test.groups) == ["North Bay", "South"]
    assert "left out, with under two rows: 'Total'" in reading.notes
