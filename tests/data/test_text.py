import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal

from harness import InputError

STATES = np.random.default_rng(0).normal(0, 900, (40, 2)).round(2)
FRAME = pd.DataFrame({"t": np.arange(40) / 4, "a": STATES[:, 0], "b": STATES[:, 1]})
CLEAN = FRAME.to_csv(index=False, lineterminator="\n")
HEADER, BODY = CLEAN.split("\n", 1)
UNTIMED = FRAME[["a", "b"]].to_csv(index=False, lineterminator="\n")


def with_line(text, number, line):
    lines = text.split("\n")
    return "\n".join([*lines[: number - 1], line, *lines[number - 1 :]])


def formatted(spell, delimiter=";"):
    return FRAME.map(spell).to_csv(index=False, sep=delimiter)


def savetxt(**options):
    file = io.StringIO()
    np.savetxt(file, FRAME.to_numpy(), **options)
    return file.getvalue()


SPELLINGS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "aligned": FRAME.to_string(index=False),
    "aligned with an index": FRAME.to_string(),
    "spaces after commas": CLEAN.replace(",", ", "),
    "decimal commas": FRAME.to_csv(index=False, sep=";", decimal=","),
    "decimal commas and tabs": FRAME.to_csv(index=False, sep="\t", decimal=","),
    "decimal commas and spaces": FRAME.to_csv(index=False, sep=" ", decimal=","),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "thousands commas": formatted("{:,.2f}".format, ","),
    "thousands points": formatted(lambda x: f"{x:,.2f}".translate({44: 46, 46: 44})),
    "thousands spaces": formatted(lambda x: f"{x:,.2f}".translate({44: 160, 46: 44})),
    "typographic minus": CLEAN.replace("-", "−"),
    "accountants' minus": formatted(lambda x: f"({-x})" if x < 0 else x),
    "Fortran exponents": formatted(lambda x: f"{x:.8E}".replace("E", "D"), " "),
    "all quoted": FRAME.to_csv(index=False, quoting=1),
    "title": "Run 7, bench 2\n\n" + CLEAN,
    "padded title": "Run 7,,\n,,\n" + CLEAN,
    "export details": "Exported,2024-01-31\nRate,4\nRows,40\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "comments": "# one, two\n% three\n" + with_line(CLEAN, 9, "// four"),
    "commented header": savetxt(header="t a b"),
    "units": f"{HEADER}\ns,m,m/s\n{BODY}",
    "group names": ",left,left\n" + CLEAN,
    "empty rows": with_line(with_line(CLEAN, 5, ""), 20, ",,") + "\n \n,,\n",
    "footer": CLEAN + "Total,1,2\nSource: bench 2\n",
    "code fence": f"```csv\n{CLEAN}```\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "index": FRAME.to_csv(),
    "named index": FRAME.to_csv(index_label="#"),
    "row numbers of R": FRAME.set_axis(range(1, 41)).to_csv(index_label=False),
    "remarks": FRAME.assign(remark=["fine, so far", ""] * 20).to_csv(index=False),
    "time last": FRAME[["a", "b", "t"]].to_csv(index=False),
    "capitals": CLEAN.replace("t,", "T,"),
    "unit in the name": CLEAN.replace("t,", "Time (s),"),
    "newest first": FRAME[::-1].to_csv(index=False),
    "shuffled": FRAME.sample(frac=1, random_state=0)
    .rename(columns={"t": "time"})
    .to_csv(index=False),
}
UNNAMED = {
    "no header": BODY,
    "savetxt": savetxt(),
    "index and no header": FRAME.to_csv(header=False),
    "numbered header": pd.DataFrame(FRAME.to_numpy()).to_csv(index=False),
    "numbered header and index": pd.DataFrame(FRAME.to_numpy()).to_csv(),
}


@pytest.mark.parametrize("name", SPELLINGS | UNNAMED)
def test_every_way_of_saving_a_table_reads_alike(read_text, name):
    reading = read_text((SPELLINGS | UNNAMED)[name])
    assert_array_equal(reading.states, STATES)
    assert reading.problem.dt == 0.25
    assert name in UNNAMED or reading.problem.channel_names == ["a", "b"]


@given(
    arrays(float, (12, 3), elements=st.floats(-1e300, 1e300)),
    st.sampled_from([(",", "."), (";", ","), ("\t", "."), (" ", ".")]),
)
def test_floats_come_back_exactly(read_text, states, marks):
    text = pd.DataFrame(states, columns=list("abc")).to_csv(
        index=False, sep=marks[0], decimal=marks[1]
    )
    assert_array_equal(read_text(text, time=False, missing=[]).states, states)


@given(st.lists(st.tuples(st.integers(0, 45), st.text(',;"\t #-.e1x\0', max_size=8)), max_size=3))
def test_a_spoilt_file_is_read_or_refused_with_a_message(read_text, insertions):
    text = CLEAN
    for number, line in insertions:
        text = with_line(text, number + 1, line)
    try:
        states = read_text(text).states
    except InputError as error:
        assert str(error).startswith("data.csv: ")
    else:
        assert np.isin(STATES, states).all()


@pytest.mark.parametrize("mark", ["", "NaN", "n/a", "NA", "-", "#DIV/0!", "inf"])
def test_a_missing_value_stays_missing_and_keeps_its_row(read_text, mark):
    states = read_text(with_line(UNTIMED, 12, f"{mark},1.5")).states
    assert not np.isfinite(states[10, 0])
    assert_array_equal(np.delete(states, 10, axis=0), STATES)


ONE_COLUMN = "".join(f"{value:.2f}\n" for value in STATES[:, 0])
THOUSANDS = "a;b\n" + "".join(
    f"{1 + i * i % 7},{100 + i * i % 89};{i * i % 5}\n" for i in range(40)
)
CODED = UNTIMED.replace("\n", "\n-99999,1.0\n", 1)


@pytest.mark.parametrize(
    ("text", "cause", "options", "first"),
    [
        (THOUSANDS, "decimal=comma", {"decimal": "comma"}, 1.1),
        (THOUSANDS, "decimal=point", {"decimal": "point"}, 1100),
        (ONE_COLUMN.replace(".", ","), "one number or two", {"decimal": "comma"}, STATES[0, 0]),
        ("0\n" + ONE_COLUMN, "header=1", {"header": 1}, STATES[0, 0]),
        ("0\n" + ONE_COLUMN, "header=false", {"header": False}, 0),
        (with_line(UNTIMED, 9, ","), "line 9 .*empty_rows", {"empty_rows": "skip"}, STATES[0, 0]),
        (with_line(ONE_COLUMN, 9, ""), "line 9 .*empty_rows", {"empty_rows": "skip"}, STATES[0, 0]),
        (CLEAN.encode("utf-16"), "encoding=utf-16", {"encoding": "utf-16"}, STATES[0, 0]),
        (("°C\n" + CLEAN).encode("cp1252"), "cp1252", {"encoding": "cp1252"}, STATES[0, 0]),
        (CODED, "missing=-99999", {"missing": -99999}, np.nan),
        (CODED, r"missing=\[\]", {"missing": []}, -99999),
        (
            FRAME[["a", "b"]].T.to_csv(header=False),
            "axes=",
            {"axes": ["channel", "time"]},
            STATES[0, 0],
        ),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_an_ambiguous_file_names_the_option_that_settles_it(read_text, text, cause, options, first):
    with pytest.raises(InputError, match=cause):
        read_text(text)
    assert_array_equal(read_text(text, **options).states[0, 0], first)


def test_empty_rows_can_be_missing_samples(read_text):
    states = read_text(with_line(UNTIMED, 9, ","), empty_rows="missing").states
    assert_array_equal(states, np.insert(STATES, 7, np.nan, axis=0))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows"),
        (HEADER, "no rows"),
        ("\n".join(CLEAN.split("\n")[:6]), "5 complete rows, too few"),
        (with_line(UNTIMED, 9, "1.5,about 2"), "line 9: 'about 2' in 'b' is not a number"),
        (with_line(UNTIMED, 2, "about 2,1.5"), "line 2: 'about 2' in 'a' is not a number"),
        (with_line(UNTIMED, 9, "1,2,3,4"), "line 9 has 4 cells"),
        (with_line(UNTIMED, 9, '1,"2'), "line 9 opens a quote"),
        (CLEAN.replace(".", ","), "line 1 does not have one name for each of the 6 columns"),
    ],
    ids=lambda value: value[:20],
)
def test_a_faulty_file_is_refused_at_its_line(read_text, text, message):
    with pytest.raises(InputError, match=message):
        read_text(text)


def test_columns_are_picked_by_name_in_any_case_or_by_position(read_text):
    assert_array_equal(read_text(CLEAN, columns=["B", 2]).states, STATES[:, ::-1])
    assert read_text(CLEAN, columns="b").problem.dt == 0.25
    with pytest.raises(InputError, match="Did you mean 'b'"):
        read_text(CLEAN, columns="bb")


def test_a_spoilt_column_that_is_not_picked_does_no_harm(read_text):
    text = (
        FRAME[["a", "b"]].assign(c=[*STATES[:-9, 0], "broken", *STATES[-8:, 0]]).to_csv(index=False)
    )
    assert_array_equal(read_text(text, columns="a").states, STATES[:, :1])


def test_the_columns_of_a_table_can_be_a_field(read_text):
    grid = read_text(CLEAN, periodic=True).problem.grid
    assert (grid.shape, grid.periodic) == ((2,), True)


def test_names_cannot_send_control_characters_to_the_terminal(read_text):
    assert "\x1b" not in read_text(CLEAN.replace("t,a", "time \x1b[2J,\x1b[31ma")).notes
