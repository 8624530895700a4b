"""Texts of random words, which have no passage in common unless their seeds are equal."""

import random
import string


def make_text(seed, word_count):
    generator = random.Random(str(seed))
    words = ("".join(generator.choices(string.ascii_lowercase, k=6)) for _ in range(word_count))
    return " ".join(words).capitalize() + "."
