from collections import Counter

import pytest

from hlgen_jax.data.text import language
from hlgen_jax.data.text.language import LanguageCheck
from hlgen_jax.data.text.tokens import tokenize
from hlgen_jax.data.text.vocabulary import Vocabulary

ENGLISH = "The council of Tarvik said on Monday that it will close the mill and sell the land."
TEXTS = {
    "fr": "La mairie a décidé lundi de fermer le vieux moulin et de vendre le terrain cette année.",
    "es": "El ayuntamiento decidió el lunes cerrar el viejo molino y vender el terreno este año.",
    "nl": "De gemeente heeft maandag besloten dat de oude molen dicht gaat of verkocht wordt.",
    "de": "DER STADTRAT HAT AM MONTAG BESCHLOSSEN, DIE ALTE MÜHLE ZU SCHLIESSEN.",
    "ru": "Городской совет в понедельник решил закрыть старую мельницу и продать землю.",
    "zh": "市议会在2019年5月决定关闭旧磨坊并出售土地。居民表示反对。",
    "ja": "市議会は月曜日、古い工場を閉鎖して土地を売ることを決めた。",
}


def build_check(*texts):
    counts = Counter(tokenize(" ".join(texts)))
    return LanguageCheck({"source": Vocabulary.build(counts, 1000, counts)})


@pytest.mark.parametrize("code", TEXTS)
def test_another_language_is_identified(code):
    for check in (LanguageCheck({}), build_check(ENGLISH)):
        assert check.find_unsupported_language(TEXTS[code]) == code


def test_an_english_name_does_not_make_a_text_english():
    text = f"{TEXTS['fr']} La Bank of the North a refusé de prêter cet argent à la commune."
    assert LanguageCheck({}).find_unsupported_language(text) == "fr"


@pytest.mark.parametrize(
    "text",
    [
        ENGLISH.upper(),
        "Oper loss 12,000 Revs 4.1 Avg shrs 900,000 Qtly div Pay April 3 Record March 9",
        "Vrexcorp buys Qualdimo",
        "Recep Tayyip Erdoğan Meets Kemal Kılıçdaroğlu",
        "tarvik stocks close #.# percent higher on <unk> buying .",
        "José María de la Peña and Jean-Luc Désiré du Château won in São João del Rei.",
        "نادر حسن won a race on Sunday. Пётр Жуков came second.",
        '"Nous sommes tous très heureux ce soir," the coach said after his team won the final.',
        "12 34 56",
    ],
)
def test_english_is_accepted_with_tables_names_and_quotations(text):
    assert LanguageCheck({}).find_unsupported_language(text) is None


def test_ordinary_english_does_not_load_the_classifier(monkeypatch):
    monkeypatch.delattr(language, "_load_classifier")
    assert LanguageCheck({}).find_unsupported_language(ENGLISH) is None


def test_a_run_reads_the_language_of_its_vocabulary_and_no_other():
    check = build_check(TEXTS["fr"], "Les habitants ont dit que nous ne sommes pas du même avis.")
    assert check.languages == ["fr"]
    unseen = "Un incendie a détruit mardi une usine dans le nord du pays, selon les pompiers."
    assert check.find_unsupported_language(unseen) is None
    assert check.find_unsupported_language(TEXTS["es"]) == "es"
    assert check.find_unsupported_language(ENGLISH) == "en"


def test_a_run_of_two_languages_reads_both():
    check = build_check(*[ENGLISH] * 3, TEXTS["es"])
    assert check.find_unsupported_language(ENGLISH) is None
    assert check.find_unsupported_language(TEXTS["es"].replace("molino", "teatro")) is None
    assert check.find_unsupported_language(TEXTS["fr"]) == "fr"
