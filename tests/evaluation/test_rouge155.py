"""Compares the `duc` and `gigaword` protocols with the ROUGE-1.5.5 Perl script."""

import random
import re
import shutil
import subprocess

import numpy as np
import pytest

from hlgen_jax.evaluation.rouge import score_items
from hlgen_jax.evaluation.rouge155 import EXCEPTION_LISTS, find_release_directory

STEMS = "nation govern agree depart adopt rel y yell sky hop fil cre pol differ vers ana fall syzyg"
SUFFIXES = (
    "s es ies sses ed eed ing y ly al ally ational tional ization alism iveness aliti biliti bli "
    "logi logy icate ative ful ness ement ment mental ent ently ence ion sion tioner ous ize e ll"
)
WORDS = (
    "children child went go best better good well offer is are the U.S. 4.2% $5 co-op - ## . <unk> "
    "UNK -lrb- it's a_b Łódź Крым İstanbul K café — 1990s"
)


def generate_cases(count):
    rng = random.Random(0)

    def generate_word():
        if rng.random() < 0.3:
            return rng.choice(WORDS.split())
        return stem + "".join(rng.choices(SUFFIXES.split(), k=rng.randrange(3)))

    def generate_headline():
        spaces = [" "] * 8 + ["  ", "\t", "\xa0"]
        return "".join(generate_word() + rng.choice(spaces) for _ in range(rng.randrange(14)))

    cases = [("children went", ["child go"]), ("oil", ["## ."]), ("Крым", ["Крым"])]
    for _ in range(count):
        stem = rng.choice(STEMS.split())
        cases.append(
            (generate_headline(), [generate_headline() for _ in range(rng.choice((1, 1, 2, 4)))])
        )
    return cases


def run_perl_script(directory, cases, options):
    release_directory = find_release_directory()
    lists_directory = release_directory / "data" / "WordNet-2.0-Exceptions"
    # In one file, since the builder reads several in whatever order the file system lists them.
    (directory / "all.exc").write_text(
        "".join((lists_directory / name).read_text() for name in EXCEPTION_LISTS)
    )
    shutil.copy(release_directory / "data" / "smart_common_words.txt", directory)
    builder = ["perl", lists_directory / "buildExeptionDB.pl", ".", "exc", "WordNet-2.0.exc.db"]
    subprocess.run(builder, cwd=directory, check=True, capture_output=True)
    listing = ""
    for number, (prediction, references) in enumerate(cases):
        for index, text in enumerate([prediction, *references]):
            (directory / f"{number}.{index}").write_text(text + "\n", "utf-8")
            listing += f"{number}.{index}" + ("\n" if index == len(references) else " ")
    (directory / "listing").write_text(listing)
    script = [
        "perl",
        f"-I{release_directory}",
        release_directory / "ROUGE-1.5.5.pl",
        "-e",
        ".",
        "-z",
        "SPL",
        "-r",
        "2",
    ]
    arguments = ["-m", "-n", "2", "-d", *options, "listing"]
    process = subprocess.run([*script, *arguments], cwd=directory, check=True, capture_output=True)
    scores = np.full((len(cases), 3, 3), np.nan)
    pattern = r"ROUGE-(.) Eval (\d+)\.\S+ R:(\S+) P:(\S+) F:(\S+)"
    for metric, number, *values in re.findall(pattern, process.stdout.decode()):
        scores[int(number) - 1, "12L".index(metric)] = values
    return 100 * scores


@pytest.mark.parametrize(("protocol", "options"), [("duc", ["-b", "75"]), ("gigaword", [])])
def test_every_item_equals_the_perl_script(tmp_path, protocol, options):
    check_command = ["perl", "-MXML::Parser", "-MDB_File", "-e1"]
    if not shutil.which("perl") or subprocess.run(check_command, capture_output=True).returncode:
        pytest.skip("needs Perl with XML::Parser and DB_File")
    cases = generate_cases(1200)
    inputs = cases
    if protocol == "gigaword":
        inputs = [(" ".join(text.split()[:8]), references) for text, references in cases]
    expected = run_perl_script(tmp_path, inputs, options)
    np.testing.assert_allclose(
        score_items(*zip(*cases, strict=True), protocol), expected, atol=1e-9
    )
    assert expected[0].min() == 100 and (expected[:, 1, 2] > 0).sum() > 100
