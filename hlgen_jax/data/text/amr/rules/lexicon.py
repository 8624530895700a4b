"""The parser's word lists. They are model-written, after AMR's conventions."""

from hlgen_jax.data.text.lexicon import make_word_set


def _parse_pairs(text: str) -> dict[str, str]:
    return dict(pair.split("=") for pair in text.split())


# A verb's usual sense in news, where that is not 01.
SENSES = {
    frame.rpartition("-")[0]: frame
    for frame in make_word_set("""
        act-02 aim-02 appear-02 ask-02 assume-02 beat-03 call-03 charge-05 consider-02 cross-02
        cut-02 declare-02 develop-02 do-02 fix-02 flee-05 gain-02 go-02 have-03 hit-02 lead-02
        leave-11 lose-02 meet-03 register-02 set-02 settle-02 shoot-02 spend-02 sue-02 treat-03
    """)
}
ADJECTIVE_FRAMES = {
    frame.rpartition("-")[0]: frame
    for frame in make_word_set("""
        new-01 high-02 low-04 good-02 bad-07 strong-02 weak-02 major-02 important-01 possible-01
        likely-01 long-03 short-07 available-02 legal-02 significant-02 serious-02 safe-01 free-04
        public-02 private-03 general-02 special-02 same-01 real-04 clear-06 close-10 open-04
        responsible-03 ready-02 guilty-01 single-02 hard-02 easy-05 quick-02 fair-01 full-09
        broad-02 wide-02 deep-02 hot-05 black-05 white-03 red-02 true-01 sure-02 happy-01
        correct-02 average-04 total-01 minor-01 complete-02 direct-02 specific-02 near-02
    """)
} | _parse_pairs("""
    different=differ-02 similar=resemble-01 successful=succeed-01 dead=die-01 afraid=fear-01
    able=possible-01 necessary=need-01 effective=effective-04 additional=add-02
""")
ADJECTIVE_NOUNS = _parse_pairs("""
    economic=economy financial=finance national=nation regional=region industrial=industry
    political=politics presidential=president global=globe environmental=environment
    medical=medicine agricultural=agriculture monetary=money annual=year commercial=commerce
""")
# Event nouns whose verb no suffix rule finds.
EVENT_NOUNS = _parse_pairs("""
    decision=decide sale=sell loss=lose death=die growth=grow analysis=analyze
    acquisition=acquire production=produce reduction=reduce response=respond failure=fail
    departure=depart merger=merge success=succeed choice=choose life=live speech=speak
    opposition=oppose competition=compete complaint=complain threat=threaten injury=injure
    discovery=discover recovery=recover delivery=deliver expansion=expand suspension=suspend
    explosion=explode invasion=invade conclusion=conclude resolution=resolve behavior=behave
    defense=defend testimony=testify flight=fly belief=believe thought=think closure=close
    description=describe consumption=consume destruction=destroy application=apply trial=try
    permission=permit payment=pay service=serve knowledge=know robbery=rob
""") | {
    word: word
    for word in make_word_set("""
        attack plan report increase rise fall drop decline cut deal offer bid call talk vote claim
        charge change support control trade profit study survey review test use work need demand
        aid help visit strike protest fight murder arrest release comment request order approach
        estimate forecast export import purchase transfer return gain damage risk concern hope fear
        interview search research debate ban limit delay start end move win lead appeal sentence
        crash benefit cost pay fund finance contract campaign challenge attempt effort experience
        access impact focus interest question answer promise reform rally rebound launch design
    """)
}
NOT_EVENTS = make_word_set("""
    station nation position condition section portion region mission session version question
    government department document moment element equipment apartment parliament segment
    corporation organization institution administration association foundation commission
    information population situation relation edition generation division union direction
    building morning evening thing king spring string ceiling wedding capital signal journal
    general material animal hospital festival local total terminal official final original
""")
# Nouns that AMR represents as a person who is the :ARG0 of a verb.
AGENT_NOUNS = _parse_pairs("""
    investigator=investigate prosecutor=prosecute leader=lead worker=work reporter=report
    researcher=research investor=invest analyst=analyze manager=manage voter=vote teacher=teach
    student=study driver=drive player=play owner=own user=use consumer=consume supporter=support
    protester=protest resident=reside producer=produce maker=make trader=trade farmer=farm
    writer=write buyer=buy seller=sell operator=operate inspector=inspect regulator=regulate
    developer=develop manufacturer=manufacture retailer=retail publisher=publish critic=criticize
    negotiator=negotiate attacker=attack killer=kill dealer=deal exporter=export visitor=visit
""")
OFFICES = make_word_set("""
    president minister chairman chairwoman director official spokesman spokeswoman secretary
    governor gov. senator sen. rep. mayor chief officer executive ceo commissioner judge general
    gen. ambassador king queen pope coach captain premier chancellor representative spokesperson
    member head lieutenant lt. sgt. col. sheriff justice professor adviser advisor envoy
""")
HONORIFICS = make_word_set("mr mr. mrs mrs. ms ms.")
RELATIVES = make_word_set("""
    father mother son daughter brother sister wife husband parent friend aide partner cousin uncle
""")
# Verbs whose subject is the patient, and so is :ARG1.
UNACCUSATIVE_VERBS = make_word_set("""
    rise fall drop increase decrease decline grow come arrive die remain stay begin start end
    continue climb jump close open change slip plunge plummet surge soar total become seem appear
    stand emerge occur happen improve expand widen narrow shrink advance ease rally slide tumble
    break collapse expire sink spread double exist result last cost range amount include
""")
SCALAR_VERBS = make_word_set("""
    rise fall drop increase decrease decline grow climb jump slip plunge plummet surge soar raise
    cut reduce lower advance gain slide tumble widen narrow boost
""")
# Verbs whose object is the addressee, and whose clause is :ARG2 or :ARG1.
ADDRESSEE_VERBS = make_word_set("tell ask order inform warn assure")
MODALS = _parse_pairs("""
    can=possible-01 ca=possible-01 could=possible-01 may=possible-01 might=possible-01
    must=obligate-01 should=recommend-01 ought=recommend-01
""")
PRONOUNS = _parse_pairs("""
    me=i my=i mine=i myself=i us=we our=we ours=we ourselves=we your=you yours=you yourself=you
    him=he his=he himself=he her=she hers=she herself=she its=it itself=it them=they their=they
    theirs=they themselves=they these=this those=that people=person
""")
# The role that a preposition marks, unless its object is a time.
PREPOSITIONS = _parse_pairs("""
    in=location at=location on=location near=location across=location inside=location
    throughout=location about=topic over=topic regarding=topic from=source for=purpose
    with=accompanier by=manner through=manner via=medium during=time despite=concession
    like=example including=example toward=direction towards=direction
""")
# Prepositions that become a node, as in :time (after :op1 ...).
RELATIONAL_PREPOSITIONS = _parse_pairs("""
    after=time before=time since=time until=time till=time outside=location behind=location
    above=location below=location around=location along=location between=location beyond=location
""")
SUBORDINATORS = _parse_pairs("""
    if=condition unless=condition when=time while=time as=time once=time although=concession
    though=concession to=purpose so=purpose where=location
""")
TIME_ADVERBS = make_word_set("""
    now today yesterday tomorrow then already soon recently currently later earlier early late ever
    always finally previously initially immediately ago meanwhile eventually former current recent
    previous future
""")
DEGREE_ADVERBS = make_word_set(
    "very so too quite extremely slightly rather more most less fairly far"
)
QUANTIFIERS = make_word_set("many several some few much more most enough numerous little lot")
APPROXIMATORS = make_word_set("""
    more-than less-than fewer-than at-least at-most up-to about around nearly almost over under
    approximately roughly some
""")

NUMBERS = {
    word: value
    for words, values in (
        ("zero one two three four five six seven eight nine ten eleven twelve", range(13)),
        ("thirteen fourteen fifteen sixteen seventeen eighteen nineteen", range(13, 20)),
        ("twenty thirty forty fifty sixty seventy eighty ninety", range(20, 100, 10)),
    )
    for word, value in zip(words.split(), values, strict=True)
}
MULTIPLIERS = {"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6, "mln": 10**6}
MULTIPLIERS |= {"billion": 10**9, "bln": 10**9, "trillion": 10**12}
ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth")
DAY_PERIODS = make_word_set("morning afternoon evening night")
CURRENCIES = _parse_pairs("""
    $=dollar us$=dollar dollar=dollar dlr=dollar dlrs=dollar cent=cent ct=cent cts=cent £=pound
    stg=pound €=euro euro=euro ¥=yen yen=yen franc=franc yuan=yuan peso=peso rupee=rupee mark=mark
""")
PERCENT = make_word_set("% percent pct")
UNITS = {
    unit: f"{kind}-quantity"
    for kind, units in {
        "temporal": "second minute hour day week month year decade century",
        "distance": "mile kilometer kilometre km meter metre foot inch yard",
        "mass": "ton tonne kilogram kg gram pound ounce",
        "volume": "barrel gallon liter litre bushel",
        "area": "acre hectare",
    }.items()
    for unit in units.split()
}
PERIODS = make_word_set(
    "day week month year quarter weekend season night morning afternoon evening"
)

ENTITY_TYPES = _parse_pairs("""
    PERSON=person ORG=company GPE=city NORP=country LOC=world-region FAC=facility PRODUCT=product
    EVENT=event WORK_OF_ART=work-of-art LAW=law LANGUAGE=language
""")
# The entity type of a name, by a word that it contains.
NAME_CUES = {
    word: kind
    for kind, words in {
        "company": "inc inc. corp corp. co co. ltd ltd. plc",
        "government-organization": "department ministry court congress senate house parliament "
        "commission administration agency council bureau fed fbi cia treasury pentagon committee "
        "police office reserve",
        "organization": "association union organization institute nations federation society "
        "foundation center league u.n. un nato opec",
        "university": "university college",
        "military": "army navy force guard marines",
        "political-party": "party republican democrat democratic republicans democrats",
        "publication": "times post journal news press reuters",
        "county": "county",
        "continent": "europe asia africa european asian african",
        "state": "california texas florida ohio illinois virginia michigan pennsylvania georgia "
        "massachusetts colorado arizona carolina jersey oregon alabama maryland minnesota calif.",
    }.items()
    for word in words.split()
}
# The country of each nationality adjective. AMR uses the country's name for both.
COUNTRIES = _parse_pairs("""
    American=America British=Britain French=France German=Germany Italian=Italy Spanish=Spain
    Russian=Russia Chinese=China Japanese=Japan Indian=India Canadian=Canada Mexican=Mexico
    Brazilian=Brazil Australian=Australia Iraqi=Iraq Iranian=Iran Israeli=Israel Syrian=Syria
    Palestinian=Palestine Egyptian=Egypt Turkish=Turkey Pakistani=Pakistan Afghan=Afghanistan
    Korean=Korea Indonesian=Indonesia Swiss=Switzerland Dutch=Netherlands Swedish=Sweden
    Polish=Poland Greek=Greece Argentine=Argentina Nigerian=Nigeria Philippine=Philippines
    Thai=Thailand Taiwanese=Taiwan Malaysian=Malaysia Irish=Ireland Ukrainian=Ukraine Cuban=Cuba
    Lebanese=Lebanon Colombian=Colombia Belgian=Belgium Norwegian=Norway Vietnamese=Vietnam
""")
COUNTRY_WORDS = make_word_set("u.s. u.s us u.k. uk states kingdom arabia zealand") | {
    name.lower() for name in COUNTRIES.values()
}
