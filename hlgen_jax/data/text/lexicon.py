"""Closed word lists of English news, in lower case."""


def make_word_set(text: str) -> frozenset[str]:
    """Return the whitespace-separated words of `text`."""
    return frozenset(text.split())


# Abbreviations that precede a name or a number, so their period never ends a sentence.
TITLES = make_word_set("""
    mr mrs ms messrs dr prof gov govs sen sens rep reps gen lt col maj sgt capt cmdr adm cpl pvt
    rev hon supt det atty amb pres mt ft vs
""")
MONTHS = make_word_set("jan feb mar apr jun jul aug sep sept oct nov dec")

MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
WEEKDAYS = make_word_set("monday tuesday wednesday thursday friday saturday sunday")
CALENDAR_WORDS = MONTHS.union(MONTH_NAMES, WEEKDAYS)

# Abbreviations that may also end a sentence.
SUFFIXES = make_word_set("""
    inc corp co cos ltd plc bros jr sr st ave blvd rd dept univ etc approx est ph.d
    ala ariz calif colo conn fla ga kan ky la md mich minn mo mont neb nev okla pa tenn va vt
    wis wyo
""")

# Legal suffixes of company names, which are not names themselves.
COMPANY_SUFFIXES = make_word_set("inc corp co cos ltd plc")

# A headline that ends with one of these is incomplete.
DANGLING_WORDS = make_word_set("""
    a an the of to in on at by for from with into onto amid as about after against among between
    during over under than toward towards upon via versus vs. without despite per and or but nor
    if that because while whether its their his our your my is are was were has have had
""")

FUNCTION_WORDS = DANGLING_WORDS | make_word_set("""
    i we you he she it they this these those there here her some many most both all each such no
    not one what when where who which why how so yet however although though since before once
    now then still also meanwhile instead
""")

# Words that carry no information about a sentence's topic.
STOP_WORDS = FUNCTION_WORDS | make_word_set("""
    be been being am do does did will would shall should can could may might must having said says
    say told me him us them whom whose itself themselves himself herself any other another same own
    more much less few very too just only even up down out off through until again well like don't
    doesn't didn't isn't wasn't aren't won't can't i'm i've we're we've they're you're mr. mrs. ms.
""")

# Auxiliaries and irregular past forms, which are finite verbs without an "-ed" suffix.
_FINITE_VERBS = make_word_set("""
    is are was were has have had do does did will would can could may might must should said says
    say told began bought broke brought came chose drew fell fled fought found gave got grew held
    kept knew left lost made met paid ran rose sank saw sent sold spent spoke stood struck took went
    won wrote
""")

# Editorial labels that precede a headline and give the type of article.
EDITORIAL_LABELS = make_word_set("""
    opinion op-ed editorial commentary column analysis exclusive breaking update updated corrected
    watch video photos live
""")

AGENCIES = make_word_set("ap afp reuters upi press com bloomberg")

# News agencies' instructions to editors. A title with one is not a headline. `#` is a digit.
WIRE_JARGON = make_word_set("""
    update update# updates urgent recasts recaps corrects retransmitting repetition writethru
    ld-writethru thruout grafs undated dateline byline overline embargoed inserts incorporates
    adv## ny### gmt ap
""")


def is_finite_verb(word: str) -> bool:
    """Return whether a lower-case `word` is probably an auxiliary or a verb in the past tense."""
    return word in _FINITE_VERBS or (len(word) > 4 and word.endswith("ed"))
