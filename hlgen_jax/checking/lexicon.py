"""The closed word lists of the support checker, in lower case."""

from hlgen_jax.data.text.lexicon import make_word_set


def _split_groups(text: str) -> list[list[str]]:
    return [group.split() for group in text.split(";")]


# The part-of-speech tags of function words and punctuation. The first item of a group is its tag.
CLOSED_TAGS = {
    word: tag
    for tag, *words in _split_groups("""
        DET a an the; TO to; OF of; IN in at on; BY by; FOR for; AS as; POSS 's;
        PREP from with into onto about against among between during over under than toward towards
        upon via versus vs vs. per near across through within around outside inside behind;
        SUB after before amid despite because while if whether when since until although though
        unless following; AND and or but nor &; REL that who which whose whom where what why how;
        BE is are was were be been being am; HAVE has have had having do does did;
        MODAL will would shall should can could may might must; NEG not never cannot no without;
        PRON i we you he she it they him them me there itself himself herself themselves;
        PDET its their his her our your my this these those some any another each such both;
        PART up down out off away back; COMMA ,; COLON : - – — |; QUOTE " '; STOP . ! ?;
        PAREN ( ) [ ]; UNIT $ £ € ¥
    """)
    for word in words
} | {";": "COLON"}

# Irregular inflections. A group is a base form and its past forms.
PAST_FORMS = {
    form: base
    for base, *forms in _split_groups("""
        arise arose arisen; bear born borne; beat beaten; become became; begin began begun;
        bite bitten; blow blew blown; break broke broken; bring brought; build built; burn burnt;
        buy bought; catch caught; choose chose chosen; come came; deal dealt; die died; dig dug;
        draw drew drawn; drive drove driven; eat ate eaten; fall fell fallen; feel felt;
        fight fought; find found; flee fled; fly flew flown; forbid forbade forbidden; free freed;
        freeze froze frozen; get got gotten; give gave given; go went gone; grow grew grown;
        hang hung; hear heard; hide hid hidden; hold held; keep kept; know knew known; lay laid;
        lead led; leave left; lend lent; lie lied; lose lost; make made; mean meant; meet met;
        overtake overtook overtaken; overthrow overthrew overthrown; owe owed; pay paid; run ran;
        rise rose risen; say said; see saw seen; seek sought; sell sold; send sent;
        shake shook shaken; shoot shot; show shown; shrink shrank shrunk; sing sang sung;
        sink sank sunk; sit sat; slide slid; speak spoke spoken; spend spent; stand stood;
        steal stole stolen; strike struck; sue sued; swear swore sworn; sweep swept;
        take took taken; teach taught; tell told; think thought; throw threw thrown; tie tied;
        undergo underwent undergone; uphold upheld; use used; wear wore worn; win won;
        withdraw withdrew withdrawn; write wrote written
    """)
    for form in forms
}
# Other spellings of a word: inflections that suffix stripping misses, and wire abbreviations.
SPELLING_VARIANTS = {
    variant: base
    for base, *variants in _split_groups("""
        die dying; go goes going; sue suing; use using; tie tying; man men; woman women;
        child children; percent pct %; dollar dlr dlrs; quarter qtr; quarterly qtly; million mln;
        billion bln; share shr shrs; dividend div; revenue revs; government govt gov't; year yr;
        sterling stg; international intl int'l; corporation corp; department dept; week wk;
        television tv
    """)
    for variant in variants
}

# Words that headlines use for one another.
SYNONYM_GROUPS = _split_groups("""
    die death dead kill fatal deadly toll; injure wound hurt injury; buy acquire purchase takeover
    acquisition; sell sale divest; rise increase gain climb up grow growth jump surge soar higher;
    raise increase hike boost lift up; fall drop decline decrease down slide slip plunge lower;
    cut reduce lower slash trim reduction; say state announce report tell claim;
    see expect forecast predict estimate project; beat defeat win victory; lose loss defeat;
    resign quit resignation; arrest detain hold custody; probe investigate inquiry investigation;
    begin start open launch commence; end finish close conclude complete terminate;
    unveil launch introduce release reveal; approve pass adopt ok okay back clear endorse;
    reject refuse deny dismiss; ban prohibit bar forbid outlaw; urge call ask demand seek request;
    criticize criticise slam condemn attack denounce; hit strike; blast explosion explode bomb;
    fire blaze; quake earthquake; jail prison sentence imprison; find discover; name appoint elect;
    deal agreement pact accord contract agree; talk negotiation discussion meeting discuss;
    unit subsidiary division; profit earnings net income; payout dividend; stake share interest;
    get receive obtain win award; set declare schedule; halt stop suspend; delay postpone;
    crash collision accident collide; sue lawsuit suit; vow pledge promise; plane aircraft jet;
    strengthen firm gain; weaken ease soften; focus concentrate; help assistance aid;
    firm company; job worker employee staff; chief head leader ceo; poll election vote;
    sack fire dismiss oust; free release; offer bid; output production; film movie
""")

# Each pair of groups has opposite meanings.
ANTONYM_GROUPS = [
    (group[: group.index("/")], group[group.index("/") + 1 :])
    for group in _split_groups("""
        rise increase gain climb up grow jump surge soar higher raise hike boost high /
        fall drop decline decrease down slide slip plunge lower cut reduce slash low;
        buy acquire purchase / sell sale; win victory / lose loss; profit / loss;
        approve pass accept adopt allow uphold / reject block veto ban refuse overturn;
        support back endorse praise / oppose condemn criticize criticise;
        confirm admit / deny; open begin start launch resume / close end halt suspend stop cancel;
        arrest jail detain / release free; convict guilty / acquit innocent; import / export;
        surplus / deficit; strengthen strong / weaken weak ease; widen / narrow;
        hire appoint / sack resign dismiss; join enter arrive / leave quit withdraw;
        kill die dead / survive alive injure wound rescue; succeed success / fail failure;
        add / drain remove; impose / lift; upgrade / downgrade; lend / borrow; more / less fewer;
        legal / illegal; north / south; east / west; best / worst; largest / smallest
    """)
]

# Words after which an event is not a fact, by the kind of qualification.
QUALIFIERS = {
    word: kind
    for kind, *words in _split_groups("""
        future will shall plan expect intend due schedule set agree prepare aim upcoming tomorrow;
        possible may might could would possible possibly likely consider probably potential if
        unless whether believe fear suspect alleged allegedly accuse allegation claim reportedly
        rumor rumour suggest appear apparently;
        request should must urge call ask demand want seek propose proposal recommend hope try
        attempt threaten offer order require bid talk negotiate need;
        denial deny reject refuse fail decline against oppose unable unlikely prevent block cancel
    """)
    for word in words
}

REPORTING_VERBS = make_word_set("say tell announce report state add confirm accord")
