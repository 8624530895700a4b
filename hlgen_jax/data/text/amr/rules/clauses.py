"""Top-down traversal of a dependency tree, mapping words to AMR nodes and arcs to roles."""

from collections.abc import Container
from typing import Any

from hlgen_jax.data.text.amr.rules import concepts, lexicon, roles
from hlgen_jax.data.text.amr.rules.graph import Node, make_list_node
from hlgen_jax.data.text.amr.rules.spans import find_spans

Value = Node | str | None

_SUBJECTS = ("nsubj", "nsubjpass", "csubj", "csubjpass")
_IGNORED_RELATIONS = {
    "punct",
    "aux",
    "auxpass",
    "cc",
    "mark",
    "case",
    "expl",
    "preconj",
    "prt",
    "conj",
}
_IGNORED_WORDS = {"a", "an", "the", "there", "when", "where", "how"}
_RELATIVE_TAGS = ("WDT", "WP", "WP$")
# Arguments are assigned their roles before prepositions and modifiers.
_RELATION_PRIORITIES = dict.fromkeys(_SUBJECTS, 0) | dict.fromkeys(
    ("agent", "dobj", "ccomp", "xcomp"), 1
)
# Far deeper than any sentence of prose, and well within Python's stack.
_MAX_DEPTH = 40


class GraphBuilder:
    """Builds the graph of one spaCy document. `verbs` are the lemmas that nouns may derive from."""

    def __init__(self, parse: Any, verbs: Container[str]) -> None:
        self._parse, self._verbs = parse, verbs
        self._depth = 0
        self._spans = {
            token.i: (span, value) for span, value in find_spans(parse) for token in span
        }
        self._visited: set[int] = set()
        # The antecedent of each pronoun: its first mention, or the main subject.
        self._antecedents: dict[str, Value] = {}

    def build_graph(self) -> Node | None:
        """Return the root of the graph, or None if the document has no words."""
        values = [self._convert_phrase(sentence.root) for sentence in self._parse.sents]
        nodes = [
            Node("thing").add("quant", value) if isinstance(value, str) else value
            for value in values
            if value
        ]
        if len(nodes) > 1:
            return make_list_node("multi-sentence", nodes, "snt")
        return nodes[0] if nodes else None

    def _get_span_tokens(self, token: Any) -> Any:
        return self._spans[token.i][0] if token.i in self._spans else [token]

    def _list_dependents(self, token: Any, *relations: str) -> list[Any]:
        """Return the dependents of `token` or its span, filtered by `relations` if given."""
        words = self._get_span_tokens(token)
        indices = {word.i for word in words}
        children = (child for word in words for child in word.children if child.i not in indices)
        return [child for child in children if not relations or child.dep_ in relations]

    def _convert_phrase(self, token: Any, subject: Value = None) -> Value:
        """Convert `token` and its conjuncts. A verb with no explicit subject takes `subject`."""
        if token.i in self._visited or self._depth >= _MAX_DEPTH:
            return None
        self._depth += 1
        parts, conjunctions = [], []
        queue = [token]
        for conjunct in queue:
            part, subject = self._convert_clause(conjunct, subject)
            parts.append(part)
            conjunctions += [word.lower_ for word in self._list_dependents(conjunct, "cc")]
            queue += [
                child
                for child in self._list_dependents(conjunct, "conj")
                if child.i not in self._visited
            ]
        self._depth -= 1
        conjuncts = [part for part in parts if part is not None]
        if "but" in conjunctions and 1 <= len(conjuncts) <= 2:
            contrast = Node("contrast-01").add(
                "ARG1", conjuncts[0] if len(conjuncts) == 2 else None
            )
            return contrast.add("ARG2", conjuncts[-1])
        if len(conjuncts) > 1:
            return make_list_node("or" if "or" in conjunctions else "and", conjuncts)
        return next(iter(conjuncts), None)

    def _convert_clause(self, token: Any, subject: Value) -> tuple[Value, Value]:
        """Convert `token` and its dependents. Also return the subject for its conjuncts."""
        self._visited.update(word.i for word in self._get_span_tokens(token))
        dependents = sorted(
            self._list_dependents(token),
            key=lambda child: (_RELATION_PRIORITIES.get(child.dep_, 2), child.i),
        )
        subject_token = next(filter(_is_explicit_subject, dependents), None)
        if subject_token is not None:
            subject = self._convert_phrase(subject_token)
            self._register_antecedent(subject_token, subject)
        value, predicate = self._convert_head(token, dependents, subject)
        if isinstance(value, str) and any(child.dep_ == "prep" for child in dependents):
            value = Node("thing").add("quant", value)
        if not isinstance(value, Node):
            return value, subject
        if value is not subject and (subject_token is not None or token.pos_ in ("VERB", "AUX")):
            value.add(roles.get_subject_role(predicate, value), subject)
        for child in dependents:
            if child.i not in self._visited and child.dep_ not in _IGNORED_RELATIONS:
                self._attach_dependent(token, value, child, subject)
        for child in dependents:
            if child.dep_ == "aux" and child.lower_ in lexicon.MODALS:
                role = "ARG2" if child.lower_ == "must" else "ARG1"
                value = Node(lexicon.MODALS[child.lower_]).add(role, value)
        if any(child.dep_ == "neg" for child in dependents):
            value.add("polarity", "-")
        return value, subject

    def _register_antecedent(self, token: Any, subject: Value) -> None:
        """Make `subject` the antecedent of the pronouns that agree with it and have none yet."""
        if isinstance(subject, Node) and token.pos_ != "PRON":
            singular = ["he", "she"] if subject.concept == "person" else ["it"]
            for pronoun in ["they"] if token.tag_ == "NNS" else singular:
                self._antecedents.setdefault(pronoun, subject)

    def _convert_head(self, token: Any, dependents: list[Any], subject: Value) -> tuple[Value, Any]:
        """Return the node for `token` without its dependents, and the token that it represents."""
        lemma = token.lemma_.lower()
        if token.i in self._spans:
            return self._spans[token.i][1], token
        if not any(map(str.isalnum, lemma)):
            return next(filter(None, map(self._convert_phrase, dependents)), None), token
        if lemma == "be":
            for complement in (child for child in dependents if child.dep_ in ("attr", "acomp")):
                return self._convert_phrase(complement, subject), complement
            return Node("be-located-at-91").add("ARG1", subject), token
        if token.pos_ in ("VERB", "AUX"):
            particles = [child.lower_ for child in dependents if child.dep_ == "prt"]
            frame = f"{lemma}-{particles[0]}-02" if particles else concepts.get_frame(lemma)
            return Node(frame), token
        if token.tag_ in ("PRP", "PRP$"):
            word = lexicon.PRONOUNS.get(token.lower_, token.lower_)
            return self._antecedents.setdefault(word, Node(word)), token
        if token.pos_ in ("ADJ", "ADV"):
            node = concepts.make_quality_node(lemma)
            if token.tag_ in ("JJR", "JJS") and lemma not in lexicon.QUANTIFIERS | {"less"}:
                node.add("degree", Node("more" if token.tag_ == "JJR" else "most"))
            return node, token
        return concepts.make_noun_node(lemma, self._verbs), token

    def _attach_dependent(self, token: Any, head: Node, child: Any, subject: Value) -> None:
        relation, word = child.dep_, child.lower_
        if relation == "neg" or child.tag_ in _RELATIVE_TAGS:
            return
        if word in lexicon.HONORIFICS or (word in _IGNORED_WORDS and child.i not in self._spans):
            return
        if word == "no":
            head.add("polarity", "-")
        elif self._is_preposition(child):
            self._attach_preposition(token, head, child, subject)
        elif relation in ("relcl", "acl"):
            self._attach_relative_clause(head, child)
        elif relation == "advcl":
            self._attach_adverbial_clause(head, child, subject)
        elif relation in ("dobj", "ccomp", "xcomp", "attr", "acomp", "oprd", "dative"):
            self._attach_argument(token, head, child, subject)
        elif (value := self._convert_phrase(child)) is not None:
            self._attach_modifier(head, child, value)

    def _is_preposition(self, token: Any) -> bool:
        is_preposition = token.dep_ in ("prep", "agent") or token.pos_ == "ADP"
        return is_preposition and token.i not in self._spans

    def _attach_argument(self, token: Any, head: Node, child: Any, subject: Value) -> None:
        lemma = token.lemma_.lower()
        has_addressee = lemma in lexicon.ADDRESSEE_VERBS and self._list_dependents(
            token, "ccomp", "xcomp"
        )
        controller = head.get("ARG2" if has_addressee else "ARG1") or subject
        value = self._convert_phrase(child, controller if child.dep_ == "xcomp" else None)
        if value is None:
            return
        is_extent = lemma in lexicon.SCALAR_VERBS and roles.is_amount(value)
        if child.dep_ == "dative" or is_extent or (has_addressee and child.dep_ == "dobj"):
            head.add("ARG2", value)
        else:
            head.add(roles.find_free_role(head, "ARG1", "ARG2", "ARG3"), value)

    def _attach_preposition(self, token: Any, head: Node, child: Any, subject: Value) -> None:
        word = "after" if child.lower_ == "following" else child.lower_
        self._visited.add(child.i)
        for target in self._list_dependents(child, "pobj", "pcomp", "prep", "conj", "amod"):
            if target.i in self._visited or target.tag_ in _RELATIVE_TAGS:
                continue
            if self._is_preposition(target):
                self._attach_preposition(token, head, target, subject)
                continue
            value = self._convert_phrase(target, subject if target.dep_ == "pcomp" else None)
            if value is None:
                continue
            if word in ("because", "due"):
                head.add("ARG1-of", Node("cause-01").add("ARG0", value))
            elif word in lexicon.RELATIONAL_PREPOSITIONS:
                head.add(lexicon.RELATIONAL_PREPOSITIONS[word], Node(word).add("op1", value))
            elif word in ("of", "for", "at") and (role_frame := _get_role_frame(head)):
                role_frame.add("ARG1", value)
            else:
                head.add(roles.get_preposition_role(word, token.lemma_.lower(), head, value), value)

    def _attach_relative_clause(self, head: Node, verb: Any) -> None:
        """Attach the relative clause of `verb`. `head` fills the clause's missing role."""
        clause = self._convert_phrase(verb)
        if not isinstance(clause, Node):
            return
        if verb.dep_ == "acl" and self._list_dependents(verb, "mark", "aux"):
            free_role = roles.find_free_role(head, "ARG1", "ARG2")
            head.add(free_role if concepts.is_frame(head) else "purpose", clause)
        elif any(map(_is_explicit_subject, self._list_dependents(verb))):
            head.add(roles.find_free_role(clause, "ARG1", "location") + "-of", clause)
        else:
            role = roles.get_subject_role(verb, clause)
            head.add("mod" if role == "domain" else f"{role}-of", clause)

    def _attach_adverbial_clause(self, head: Node, verb: Any, subject: Value) -> None:
        words = [child.lower_ for child in self._list_dependents(verb, "mark", "aux", "advmod")]
        subordinators = {*lexicon.SUBORDINATORS, *lexicon.RELATIONAL_PREPOSITIONS, "because"}
        word = next((word for word in words if word in subordinators), "")
        clause = self._convert_phrase(verb, subject)
        if clause is None:
            return
        if word == "because":
            head.add("ARG1-of", Node("cause-01").add("ARG0", clause))
        elif word in lexicon.RELATIONAL_PREPOSITIONS:
            head.add("time", Node(word).add("op1", clause))
        else:
            head.add(lexicon.SUBORDINATORS.get(word, "manner"), clause)

    def _attach_modifier(self, head: Node, child: Any, value: Node | str) -> None:
        if isinstance(value, Node) and child.dep_ in ("appos", "compound", "nmod"):
            has_one_name = bool(head.get("name")) != bool(value.get("name"))
            are_people = head.concept == value.concept == "person"
            is_apposition = child.dep_ == "appos" and not roles.is_amount(value)
            if has_one_name and (are_people or is_apposition):
                # "Prime Minister Lee" and "Lee, a lawyer," are one node.
                if value.concept == "person" and head.concept != "company":
                    head.concept = "person"
                head.edges += [edge for edge in value.edges if edge[1] is not head]
                return
        role_frame = _get_role_frame(head)
        title = role_frame.get("ARG2") if role_frame else None
        if role_frame and (child.dep_ == "poss" or (isinstance(value, Node) and value.get("name"))):
            role_frame.add("ARG1", value)
        elif isinstance(title, Node) and child.dep_ in ("amod", "compound"):
            title.add(roles.get_modifier_role(child, title, value), value)
        elif isinstance(value, str) and child.dep_ == "appos" and head.concept == "person":
            years = Node("temporal-quantity").add("quant", value).add("unit", Node("year"))
            head.add("age", years)
        else:
            head.add(roles.get_modifier_role(child, head, value), value)


def _is_explicit_subject(token: Any) -> bool:
    return token.dep_ in _SUBJECTS and token.tag_ not in _RELATIVE_TAGS


def _get_role_frame(person: Node) -> Node | None:
    """Return the office, kinship or occupation frame that `make_noun_node` gave `person`."""
    role_frame = person.get("ARG0-of") if person.concept == "person" else None
    return role_frame if isinstance(role_frame, Node) else None
