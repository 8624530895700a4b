"""Model-written AMR templates for the sample's leads and openings, in the order of `sample.py`."""

import re

_SUBGRAPHS = {
    "TOWN": '(town / city :name (n1 / name :op1 "{town}"))',
    "FIRM": '(firm / company :name (n2 / name :op1 "{firm}"))',
    "TEAM": '(team / team :name (n3 / name :op1 "{team}"))',
    "PERSON": '(who / person :name (n4 / name :op1 "{first}" :op2 "{last}"))',
    "DAY": "(date / date-entity :weekday (day / {day}))",
    "SITE": "(site / {site})",
    "MAKER": "(maker / company :ARG0-of (make / make-01 :ARG1 (goods / {goods})))",
    "PRICE": "(price / monetary-quantity :quant {number}000000 :unit (dollar / dollar))",
}

LEAD_GRAPHS = (
    "(v / vote-01 :ARG0 (c / council :location TOWN) :time DAY "
    ":ARG1 (b / build-01 :ARG0 c :ARG1 (s / {site} :ARG1-of (n / new-01))))",
    "(b / build-01 :ARG1 (s / {site} :ARG1-of (n / new-01)) :location TOWN "
    ":time (a / after :op1 (p / approve-01 :ARG0 (c / councillor) :ARG1 (l / plan-01) :time DAY)))",
    "(r / reject-01 :ARG0 (c / councillor :location TOWN) :time DAY "
    ":ARG1 (p / plan-01 :ARG1 (l / close-01 :ARG1 SITE)))",
    "(l / close-01 :polarity - :ARG1 (s / {site} :location TOWN) "
    ":time (a / after :op1 (t / throw-out-06 :ARG0 (c / council) :ARG1 (p / propose-01))))",
    "(s / say-01 :ARG0 FIRM :time DAY "
    ":ARG1 (a / agree-01 :ARG0 firm :ARG1 (b / buy-01 :ARG0 firm :ARG1 MAKER :ARG3 PRICE)))",
    "(s / sell-01 :ARG1 MAKER :ARG2 FIRM "
    ":manner (d / deal-01 :ARG1-of (w / worth-01 :ARG2 PRICE)))",
    "(s / say-01 :ARG0 FIRM :time DAY :ARG1 (c / cut-02 :ARG0 firm :ARG1 (j / job :quant {number}) "
    ":time (l / slow-01 :ARG1 (o / order-02))))",
    "(l / lose-02 :ARG0 (p / person :quant (s / some :op1 {number}) "
    ":ARG0-of (w / work-01 :ARG2 FIRM)) :ARG1 (j / job :poss p) :time (b / by :op1 (g / spring)))",
    "(r / report-01 :ARG0 FIRM :time DAY :ARG1 (p / profit-01 :ARG1-of (h / high-02) "
    ":ARG1-of (e / help-01 :ARG0 (s / sell-01 :ARG1 (g / {goods}) :ARG1-of (t / strong-02)))))",
    "(l / lift-01 :ARG0 (d / demand-01 :ARG1 (r / range :mod (g / {goods}) :poss FIRM)) "
    ":ARG1 (p / profit-01 :ARG0 firm) :ARG2 (e / percentage-entity :value {number}))",
    "(c / contrast-01 :ARG2 (u / hurt-01 :ARG1 (n / nobody)) :ARG1 (d / damage-01 "
    ":ARG0 (h / {hazard}) :ARG1 (s / {site} :location TOWN) :degree (b / bad-07) :time DAY))",
    "(l / leave-14 :ARG0 (h / {hazard}) :ARG1 (r / ruin-01 :ARG1 (s / {site} :location TOWN)) "
    ":time DAY)",
    "(s / strike-02 :ARG0 (w / {staff} :quant (a / about :op1 {number}) :location TOWN) :time DAY "
    ":purpose (d / demand-01 :ARG0 w :ARG1 (p / pay-01 :ARG1-of (h / high-02))))",
    "(a / and :op1 (b / break-down-12 :ARG1 (t / talk-01 :ARG1 (p / pay-01)) :time DAY) "
    ":op2 (w / walk-out-06 :ARG0 (s / {staff}) :location TOWN))",
    "(w / win-01 :ARG0 TEAM :ARG1 (f / final :mod (c / cup)) :location TOWN :time DAY "
    ":manner (g / goal :time (m / minute :mod (l / last))))",
    "(s / see-01 :ARG0 (c / crowd :location TOWN) :ARG1 (l / lift-01 :ARG0 TEAM :ARG1 (u / cup) "
    ":time (a / after :op1 (f / final :ARG1-of (t / tense-03)))))",
    "(e / elect-01 :ARG1 PERSON :ARG2 (m / mayor :poss TOWN) :time DAY "
    ":extent (v / vote-01 :quant {number}))",
    "(c / choose-01 :ARG0 (p / person :ARG0-of (v / vote-01) :location TOWN) :ARG1 PERSON "
    ":ARG4 (m / mayor :mod (n / next) :poss p))",
    "(a / announce-01 :ARG0 (p / person :ARG0-of (r / research-01)) :time DAY "
    ":ARG1 (f / find-01 :ARG0 p :ARG1 (t / {find} :ARG1-of (e / rare-02)) :location TOWN))",
    "(c / come-to-light-17 :ARG1 (t / {find} :ARG1-of (e / rare-02)) "
    ":time (w / work-01 :ARG1 (b / build-01) :location (o / outside :op1 TOWN)))",
)

OPENING_GRAPHS = (
    "(b / begin-01 :ARG1 (i / it) :time DAY :manner (o / ordinary) :location TOWN)",
    "(t / talk-01 :ARG0 (p / person) :ARG1 (e / else :quant (l / little)) "
    ":duration (m / multiple :op1 (q / temporal-quantity :quant 1 :unit (o / month))))",
    "(a / and :op1 (l / live-01 :ARG0 PERSON :location (h / here)) :op2 (t / think-01 :ARG0 who "
    ":ARG1 (p / possible-01 :ARG1 (s / surprise-01 :ARG0 (n / nothing) :ARG1 (o / town)))))",
    "(e / expect-01 :ARG0 (p / person :quant (f / few)) :ARG1 (n / news) "
    ":time (b / before :op1 (d / end-01 :ARG1 (m / month))))",
    "(s / start-01 :ARG1 (r / rumor-01) :ARG2 (c / call-02 :medium (p / phone) :quant 1))",
)


def expand_template(graph: str) -> str:
    """Replace each upper-case placeholder in `graph` with its subgraph."""
    return re.sub("|".join(_SUBGRAPHS), lambda match: _SUBGRAPHS[match[0]], graph)
