import csv
import io
from datetime import date, datetime, timedelta, timezone

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from opharness.errors import UserError
from opharness.history.importing.csv_table import Dialect, read_sheet

HEADER = "date,op,case,time_us\n"
CLEAN = HEADER + "2025-03-01,add,big,1234.5\n2025-03-14,add,big,7\n"
EXPECTED = [(date(2025, 3, 1), "add", "big", 1234.5), (date(2025, 3, 14), "add", "big", 7)]
quick = settings(derandomize=True, deadline=None, database=None, max_examples=100)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("sheets") / "old.csv"

    def read(content, **dialect):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return [
            (row.date.date(), row.op, row.case, row.time_us)
            for row in read_sheet(path, Dialect(**dialect)).rows.itertuples()
        ]

    return read


def dated(first, second):
    return CLEAN.replace("2025-03-01", first).replace("2025-03-14", second)


SAVED_AS = {
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "utf-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "gbk title": ("算子耗时,,,\n\n" + CLEAN + "# 备注\n").encode("gbk"),
    "chinese headings": CLEAN.replace(HEADER, "日期,算子,用例,耗时(us)\n"),
    "continental": "sep=;\n"
    + dated("01.03.2025", "14.03.2025").replace(",", ";").replace("1234.5", "1.234,5"),
    "headings": CLEAN.replace(HEADER, " Date , OP ,Case,Time (µs)\n"),
    "milliseconds": CLEAN.replace("_us", "_ms").replace("1234.5", "1.2345").replace(",7", ",7e-3"),
    "unit in the cell": CLEAN.replace(",7", ",7 µs"),
    "thousands": CLEAN.replace("1234.5", '"1,234.50"'),
    "more columns": "".join(f"x,{line},,\n" for line in CLEAN.splitlines()),
    "gaps and a total": CLEAN + ",,,\n2025-03-15,add,big,#N/A\n" + HEADER + "Total,,,1241.5\n",
    "joined files": CLEAN.replace(HEADER, HEADER.strip() + ",note\n") + HEADER,
    "a note of two lines": CLEAN.replace(HEADER, HEADER.strip() + ",note\n").rstrip()
    + ',"two\nlines",,,\n',
    "month first": dated("3/1/2025", "3/14/2025"),
    "day first": dated("01/03/2025 2:00 PM", "14/03/2025 23:59:59"),
    "chinese dates": dated("2025年3月1日", "2025/3/14"),
    "named months": dated("1-Mar-25", '"Friday, March 14th, 2025"'),
    "serial and compact": dated("45717", "20250314"),
    "zones": dated("2025-03-01T01:00:00+08:00", "2025-03-14T02:00:00.5Z"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_however_it_was_saved(read, form):
    assert read(SAVED_AS[form]) == EXPECTED


@pytest.mark.parametrize(
    "content, message, dialect, first",
    [
        (
            dated("01/03/2025", "02/03/2025"),
            "line 2.*--date-order",
            {"date_order": "dmy"},
            EXPECTED[0],
        ),
        (
            HEADER + '2025-03-01,a,b,"1,234"',
            "line 2.*--decimal",
            {"decimal": "."},
            (date(2025, 3, 1), "a", "b", 1234),
        ),
        (
            "date;op;case;time_us\n2025-03-01;a;b;1.234",
            "1.234 or 1234",
            {"decimal": "."},
            (date(2025, 3, 1), "a", "b", 1.234),
        ),
        (
            CLEAN.replace("big", "大").encode("gbk"),
            "--encoding",
            {"encoding": "gbk"},
            (date(2025, 3, 1), "add", "大", 1234.5),
        ),
        *(
            (
                f"{HEADER}{day},a,b,1.234\n{day},a,c,{other}".replace(",", delimiter),
                "line 2.*1.234 or 1234",
                {"decimal": ","},
                (date(2025, 3, 14), "a", "b", 1234),
            )
            for day, other, delimiter in (
                ("14/03/2025", "987", "\t"),
                ("14/03/2025", "2.345", "\t"),
                ("14/03/2025", "987", ","),
                ("2025-03-14", "987", "\t"),
            )
        ),
    ],
    ids=["dates", "comma", "point", "encoding", "tabs", "day first", "whole", "iso and whole"],
)
def test_what_is_ambiguous_is_asked(read, content, message, dialect, first):
    with pytest.raises(UserError, match=message):
        read(content)
    assert read(content, **dialect)[0] == first


@pytest.mark.parametrize(
    "content, message",
    [
        ("", "no header"),
        (HEADER, "no timings"),
        (b"PK\x03\x04", "Save it as CSV"),
        (CLEAN.replace("time_us", "tme_us"), "Did you mean 'time_us' by 'tme_us'"),
        (CLEAN.replace("time_us", "time_us,time_us"), "two columns"),
        (CLEAN.replace("time_us", "time (?s)"), "no column 'time_us'"),
        (CLEAN.replace("big", '"b\nig"'), "line 2: the case has a line break"),
        (CLEAN.replace("_us", "_us,note").replace(".5", '.5,"open'), "line 2 is not valid CSV"),
        (CLEAN.replace("_us", "_us,note").replace(".5", '.5,"a\nb"') + "x,a,b,1", "line 5: date"),
        *(
            (dated("1 Mar 2025", day), "line 3: date")
            for day in ("Mar 2025", "14 Mar", "now", "2:00")
        ),
        (CLEAN.replace("1234.5", "1234,5"), "line 2: it has more cells than headings"),
        (CLEAN.replace(",7", ",-7"), "line 3: time '-7'"),
        (CLEAN.replace(",7", ",0"), "line 3: time '0'"),
        (CLEAN.replace(",7", ",inf"), "line 3: time 'inf'"),
        (CLEAN.replace("2025-03-14", "2025-02-30"), "line 3: date"),
        (CLEAN.replace("2025-03-14", ""), "line 3: the date is empty"),
        (CLEAN.replace("01,add", '01,"add'), "line 2 is not valid CSV"),
        (dated("13/01/2025", "01/13/2025"), "line 3.*not written like"),
    ],
)
def test_what_is_wrong_is_named(read, content, message):
    with pytest.raises(UserError, match=f"old.csv.*{message}"):
        read(content)


@pytest.mark.parametrize(
    "header", [HEADER, "日期,算子,用例,耗时(us)\n", "date,op,case,Time (µs)\n"]
)
@pytest.mark.parametrize("name", ["大", "xa算y", "größe", "5µs"])
def test_a_name_is_never_garbled(read, header, name):
    text = header + f"2025-03-01,{name},big,7\n"
    expected = [(date(2025, 3, 1), name, "big", 7)]
    unmarked = ("utf-16-le", "gbk", "big5", "cp1252")
    for encoding in ("utf-8", "utf-8-sig", "utf-16", *unmarked):
        content = text.encode(encoding, "replace")
        if content.decode(encoding) == text:
            try:
                assert read(content) == expected
            except UserError as error:
                assert "--encoding" in str(error) and encoding in unmarked, encoding
                assert read(content, encoding=encoding) == expected


def test_three_decimal_places_alone_raise_no_question(read):
    text = f"{HEADER}2025-03-14,a,b,1.234\n2025-03-14,a,c,2.345".replace(",", "\t")
    assert [row[-1] for row in read(text)] == [1.234, 2.345]


def test_a_date_may_be_ahead_by_a_time_zone_and_no_more(read):
    def ahead(hours):
        return f"{datetime.now(timezone.utc) + timedelta(hours=hours):%Y-%m-%d %H:%M}"

    assert len(read(dated("2025-03-01", ahead(14)))) == 2
    with pytest.raises(UserError, match=r"old.csv: line 3: .* in the future .* Correct it"):
        read(dated("2025-03-01", ahead(25)))


def test_a_zone_east_of_greenwich_is_ahead(tmp_path):
    path = tmp_path / "old.csv"
    path.write_text(dated("2025-03-01 08:00 GMT+8", "2025-03-01 00:00"))
    assert read_sheet(path, Dialect()).rows["date"].nunique() == 1


names = st.lists(st.sampled_from('a算,;|\t"<:/ '), max_size=6).map(lambda s: f"x{''.join(s)}y")
rows = st.tuples(st.dates(date(2000, 1, 1), date(2025, 1, 1)), names, names, st.floats(1e-3, 1e9))


@quick
@given(
    rows=st.lists(rows, min_size=1, max_size=4),
    delimiter=st.sampled_from(",;\t"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    dates=st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%m/%d/%y", "%y/%m/%d"]),
    decimal=st.sampled_from(".,"),
)
def test_a_sheet_is_read_rightly_or_asked_about(read, rows, delimiter, encoding, dates, decimal):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter)
    writer.writerow(HEADER.strip().split(","))
    for day, op, case, time in rows:
        writer.writerow([day.strftime(dates), op, case, repr(time).replace(".", decimal)])
    content = text.getvalue().encode(encoding)
    assert read(content, date_order=dates[1::3].lower(), decimal=decimal) == rows
    try:
        assert read(content) == rows
    except UserError as error:
        assert "Say which" in str(error)


@quick
@given(at=st.integers(0, len(CLEAN)), cut=st.integers(0, 5), junk=st.binary(max_size=6))
def test_damage_never_gives_a_traceback(read, at, cut, junk):
    try:
        rows = read(CLEAN.encode()[:at] + junk + CLEAN.encode()[at + cut :])
    except UserError as error:
        assert "old.csv" in str(error)
    else:
        assert all(op and case and time > 0 for _, op, case, time in rows)


def test_a_file_may_reach_the_size_limit_and_not_pass_it(read, monkeypatch):
    monkeypatch.setattr("opharness.history.importing.csv_table.LARGEST_BYTES", len(CLEAN))
    assert read(CLEAN) == EXPECTED
    with pytest.raises(UserError, match="Import it in parts"):
        read(CLEAN + "\n")
