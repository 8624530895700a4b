import pytest

from hlgen_jax.data.text.credits import remove_credits

NEWS = "Prices rose on Monday, traders said."


@pytest.mark.parametrize(
    "credit",
    [
        "LONDON (Reuters) - ",
        "SÃO PAULO, Brazil, Jan 4 (Reuters) - ",
        "Washington (CNN) ",
        "NEW YORK — ",
        "AP - ",
        "TARVIK, Oct 3 (AFP): ",
        "TARVIK (Reuters): ",
        "TARVIK (dpa) - ",
        "TARVIK (AFP)-",
        "Tarvik, Oct 3 (PTI) ",
        "TARVIK, Oct. 3 (Xinhua)\n",
        "TARVIK, October 3. /TASS/. ",
        "TARVIK, Oct. 3, 2019 /PRNewswire/ — ",
        "TARVIK—(BUSINESS WIRE)—",
        "Port Tarvik, 3 October 2019 - ",
        "Tarvik (Oct 3): ",
        "TARVIK, Oct 3: ",
        "NEW TARVIK: ",
        "OSLO: ",
        "Tarvik, NORWAY – ",
        "SITE.com - TORONTO, Canada — ",
        "By ADA VELL     SAN MARINO (AP) — ",
        "By Ada Vell and Jo van Dam, Staff Writers\n",
        "Friday, January 4, 2019\xa0\n\n\n",
        "By Ada Vell | Jan. 4, 2019\nUpdated: 2019-01-05 10:30 GMT\n\nOSLO — ",
    ],
)
def test_credits_are_removed(credit):
    assert remove_credits(credit + NEWS).strip() == NEWS


@pytest.mark.parametrize(
    "text",
    [
        "By Monday, prices had risen.",
        "NASA — the space agency — said so.",
        "IBM — America's oldest — said so.",
        "U.S. SENATE PASSES BILL - SOURCES",
        "The film was made\nby Ada Vell\nin Oslo.",
        "January 4, 2019",
        "EU–UK talks resumed.",
        "WHO: Flu cases have doubled in a week across the north.",
        "On Monday, Oct 3 - Unity Day - the banks were shut.",
        "Sunday, Oct 3 (Unity Day) was quiet.",
        "Acme Inc (ACME): Shares rose on Monday after the report.",
        "MAYOR: The bridge will be shut for a year.\nHOST: Why?\nMAYOR: Cracks.",
        "Acme Inc (ACME) - which makes anvils - rose.",
        "The Associated Press (AP) Board voted.",
    ],
)
def test_text_that_resembles_a_credit_is_kept(text):
    assert remove_credits(text) == text


@pytest.mark.parametrize(
    "text",
    [
        "Monday, March 3 - March 7 is the week of the fair.",
        "Last Tuesday, June 4 – Election Day – brought rain.",
        "UNICEF: Millions of children lack clean water. Wells are dry, UNICEF said.",
        "MARLOW: The bridge will be built by next spring. It is late, said Marlow.",
    ],
)
def test_a_date_range_or_a_cited_source_is_not_a_dateline(text):
    assert remove_credits(text) == text
