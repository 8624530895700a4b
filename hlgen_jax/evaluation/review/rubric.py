"""The labels and instructions of a review. docs/reviewing.md has the same rubric."""

from typing import NamedTuple


class LabelDefinition(NamedTuple):
    """The criterion for one label, and an example headline for `EXAMPLE_STORY`."""

    meaning: str
    example: str


EXAMPLE_STORY = "A city council voted to close two libraries next year, despite a petition."
# In increasing order of severity.
RUBRIC = {
    "good": LabelDefinition(
        "You could publish it: it is accurate, it reads correctly and it reports the main news. "
        "It need not be clever.",
        "council votes to close two libraries",
    ),
    "vague": LabelDefinition(
        "It is accurate and reads correctly, but a reader would not learn the main news from it.",
        "council discusses libraries",
    ),
    "broken": LabelDefinition(
        "It does not read correctly: the grammar is wrong, it stops early, it repeats itself or "
        "it makes no sense.",
        "council votes to close two",
    ),
    "false": LabelDefinition(
        "It claims something that the article denies or never says, such as another name, "
        "number, action or outcome.",
        "petition saves two libraries",
    ),
}
LABELS = tuple(RUBRIC)
WRONG_LABELS = "broken", "false"
INSTRUCTIONS = (
    "Read each article, then choose one label for every headline below it.",
    "Judge a headline by the article alone, and not against the other headlines.",
    "All headlines are in lower case. Accept the usual headline shorthand and abbreviations.",
    "If several labels fit, choose the last of them in this table.",
    "You may sort rows and add columns. Do not change the item column.",
)
