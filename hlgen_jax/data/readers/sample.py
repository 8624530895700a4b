"""The built-in sample: seeded, synthetic news from model-written templates.

All names are fictional. The sample exercises the pipeline, and does not measure quality.
"""

import random

from hlgen_jax.core.documents import Article
from hlgen_jax.data.readers.sample_graphs import LEAD_GRAPHS, OPENING_GRAPHS, expand_template

NOTICE = "synthetic: the built-in sample of fictional news, so its scores do not measure quality"

_SLOTS = {
    "town": "Aldermoor Brackwater Corvale Dunmarrow Eskerby Fennhollow Galdwick Harrowmere "
    "Istrel Jorvane Kestwick Lowenmoor Marlowick Northrell Ostervane Pellmoor",
    "firm": "Zyntra Qelmora Varnix Oblenco Trivanta Helmarix Nuvorra Korvell Brisanta Ultrenna",
    "team": "Otters Comets Herons Foxes Pilots Badgers Lanterns Mariners",
    "first": "Mara Tobin Ilse Ravi Noor Edvin Suki Olu Carys Mateo",
    "last": "Quillan Dravec Ombrey Tessaly Vornik Halvane Perrot Sandoe",
    "site": "library bridge hospital school harbour museum stadium market theatre station",
    "goods": "battery turbine software ferry fertiliser textile sensor bicycle",
    "hazard": "storm flood fire landslide blizzard",
    "staff": "nurses teachers drivers dockers cleaners",
    "find": "fossil shipwreck tomb meteorite manuscript",
    "day": "Monday Tuesday Wednesday Thursday Friday Saturday",
    "number": "12 18 25 40 60 75 90 120 200 350",
}

# Each event is a headline template, followed by alternative templates for its lead sentence.
_EVENTS = (
    (
        "{town} approves new {site}",
        "The council in {town} voted on {day} to build a new {site}.",
        "A new {site} will be built in {town} after councillors approved the plan on {day}.",
    ),
    (
        "{town} rejects plan to close {site}",
        "Councillors in {town} rejected a plan to close the {site} on {day}.",
        "The {site} in {town} will not close, after the council threw out the proposal.",
    ),
    (
        "{firm} buys {goods} maker",
        "{firm} Corp. said on {day} it had agreed to buy a {goods} maker for ${number} million.",
        "A {goods} maker has been sold to {firm} Inc. in a deal worth ${number} million.",
    ),
    (
        "{firm} to cut {number} jobs",
        "{firm} will cut {number} jobs as orders slow, the company said on {day}.",
        "Some {number} workers at {firm} are to lose their jobs by the spring.",
    ),
    (
        "{firm} profit rises on {goods} sales",
        "{firm} reported a higher profit on {day}, helped by strong {goods} sales.",
        "Demand for its {goods} range lifted quarterly profit at {firm} by {number}%.",
    ),
    (
        "{hazard} damages {site} in {town}",
        "A {hazard} badly damaged the {site} in {town} early on {day}, but nobody was hurt.",
        "The {site} in {town} was left in ruins by a {hazard} on {day} night.",
    ),
    (
        "{town} {staff} strike over pay",
        "About {number} {staff} in {town} went on strike on {day} to demand higher pay.",
        "Pay talks broke down on {day}, and {staff} walked out across {town}.",
    ),
    (
        "{team} win cup final in {town}",
        "The {team} won the cup final in {town} on {day} with a goal in the last minute.",
        "A crowd in {town} saw the {team} lift the cup after a tense final.",
    ),
    (
        "{last} elected mayor of {town}",
        "{first} {last} was elected mayor of {town} on {day} by {number} votes.",
        "Voters in {town} chose Dr. {first} {last} as their next mayor.",
    ),
    (
        "Rare {find} found near {town}",
        "Researchers have found a rare {find} near {town}, they announced on {day}.",
        "A rare {find} has come to light during building work outside {town}.",
    ),
)

_OPENINGS = (
    "It began as an ordinary {day} in {town}.",
    "For months, people had talked of little else.",
    "{first} {last} has lived here for years and thought nothing could surprise the town.",
    "Few had expected news before the end of the month.",
    "The rumours started with a single phone call.",
)
_DETAILS = (
    '"We have waited a long time for answers," said {first} {last}.',
    "However, several questions remain open.",
    "Meanwhile, officials in {town} promised a full report by Jan. 15.",
    "But {last} warned that it was too early to judge the effects.",
    "A public meeting is planned for next {day}.",
    "The news spread quickly, and reaction was divided.",
    "In addition, a regional panel will review the matter.",
    "{last} declined to give further details.",
    "Nothing similar has happened in {town} for a decade.",
    "Analysts said the cost would become clear next year.",
)


def sample_articles(count: int = 3000, seed: int = 0) -> list[Article]:
    """Return `count` synthetic articles, each with the AMR graph of its first sentence.

    In about half of them, the lead that the headline summarizes is not the first sentence.
    """
    first_sentences = [*(lead for _, *leads in _EVENTS for lead in leads), *_OPENINGS]
    graphs = dict(
        zip(first_sentences, map(expand_template, (*LEAD_GRAPHS, *OPENING_GRAPHS)), strict=True)
    )
    rng = random.Random(seed)
    choices = {slot: words.split() for slot, words in _SLOTS.items()}
    articles = []
    for index in range(count):
        slots = {slot: rng.choice(words) for slot, words in choices.items()}
        headline, *leads = rng.choice(_EVENTS)
        sentences = [
            *rng.sample(_OPENINGS, rng.choice((0, 0, 1, 2))),
            rng.choice(leads),
            *rng.sample(_DETAILS, rng.randint(2, 6)),
        ]
        headline = headline.format(**slots)
        text = " ".join(sentences).format(**slots)
        headline = headline[0].upper() + headline[1:]
        amr = graphs[sentences[0]].format(**slots)
        articles.append(Article(text, headline, f"synthetic-{index}", amr=amr))
    return articles
