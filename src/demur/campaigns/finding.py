"""Finding what to learn from in a pool, and what reviewers may see of it.

A wrong guess costs labels and never the certificate. But a reviewer who sees a model's answer may
copy it, and a learner that sees the truth, or an id that follows it, makes a rehearsal look cheap.
"""

import re
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import polars as pl

from demur.answers import PREFIX, SOURCE
from demur.base.errors import InputError
from demur.base.text import some
from demur.base.wording import message, option
from demur.campaigns import cells
from demur.campaigns.models import ModelFinder
from demur.campaigns.nested import named_models, names_nested, usual_model
from demur.campaigns.roles import PoolRoles, Reason
from demur.campaigns.table import PoolTable
from demur.inputs.labels import Labels
from demur.io.frames import Frame
from demur.io.header import match_names, plain_name
from demur.labelling.encoding import FEWEST_WORDS_OF_PROSE, MOST_CATEGORIES
from demur.pipeline.finding.finder import Finder
from demur.pipeline.finding.names import AFFIXES, CONFIDENCE, TRUTH, words_of
from demur.pipeline.options import ColumnNames, TableOptions

# These match a name's words, with one space between them.
_TEXT = re.compile(
    r"(.* )?(text|message|sentence|body|content|review|comment|title|abstract|question|query"
    r"|description|tweet|document|utterance|subject|headline|prompt)s?( \d+)?"
)
_ID = re.compile(
    r"(.* )?(id|uuid|guid|index|idx|key|url|path|file|filename)|row( number| no)?|unnamed.*|"
)
_LABELS = re.compile(
    r"(.* )?(labels?|truth|gold)( .*)?|(class|category|target) (id|name|idx|index)"
)
_MODELS = re.compile(
    r"(.* )?(pred|preds|predicted|predictions?|conf|confidence|logits?|logprobs?|probas?|probs?"
    r"|probability|probabilities|llm|gpt.*|suggested|suggestion)( .*)?"
)
_INSIDE = re.compile(r"\b(labels?|scores?|choices \d+ message)\b")
FEWEST_COLUMNS_OF_AN_EMBEDDING = 32
MOST_FEATURES_SPELT_OUT = 8


def _words(name: str) -> str:
    return " ".join(words_of(name))


class PoolFinder:
    """Gives a pool's columns their roles. `named` has the user's options, by their keywords."""

    def __init__(self, table: PoolTable, named: Mapping[str, Any]) -> None:
        self.table, self.named = table, named
        if found := match_names([SOURCE], table.cells.columns):
            problem = f"{table.name} has a column {found[SOURCE]!r}, so demur labelled it already."
            raise InputError(problem, "Give the rows as they were before.")
        options = TableOptions(classes=named.get("classes"), positive=named.get("positive"))
        self.finder = Finder(Frame(table.name, table.reading, table.cells), options)
        self._roles: dict[str, str] = {}
        self._classes = Labels(())
        self._segment: list[str] = []
        self._answers: list[pl.Series] = []

    def _each(self, role: str, among: Sequence[str]) -> list[list[str]]:
        """Return the columns of each value of an option: a name, a pattern, or a list of those."""
        found = [self.finder.matching(text, role, among) for text in self._texts(role)]
        return [[self._whole(name, role) for name in names] for names in found]

    def _whole(self, name: str, role: str) -> str:
        if (holder := self.finder.sample.holder.get(name, name)) != name:
            problem = f"takes whole columns in a campaign, and {name!r} lies inside {holder!r}."
            raise InputError.about(role, problem, "Give it a column of its own.")
        return name

    def _texts(self, role: str) -> list[str]:
        value: ColumnNames = self.named.get(role)
        return [*filter(None, [value] if isinstance(value, str) else value or ())]

    def _take(self, role: str) -> list[list[str]]:
        found = self._each(role, self.finder.free)
        for name in (name for names in found for name in names):
            if (first := self._roles.setdefault(name, role)) != role:
                twice = message("by both {} and {}.", option(first), option(role))
                raise InputError(f"The column {name!r} is named " + twice)
        self.finder.free = [name for name in self.finder.free if name not in self._roles]
        return found

    def _all(self, role: str) -> list[str]:
        return [*dict.fromkeys(name for names in self._take(role) for name in names)]

    def _one(self, role: str, names: Sequence[str]) -> str | None:
        if len(names) > 1:
            raise InputError.about(role, f"takes one column, not {some(names)}.")
        return next(iter(names), None)

    def truth(self) -> str:
        """Take a rehearsal's answers out of the pool. Call it first."""
        role = "label" if self.named.get("correct") is None else "correct"
        label = self._one(role, self._all(role)) or self._whole(self.finder.truth(), role)
        self._roles[label] = "label"
        self._answers.append(self.table.texts(label))
        return label

    def roles(self) -> PoolRoles:
        table, finder = self.table, self.finder
        known = self._one("known", self._all("known"))
        segment = [*dict.fromkeys(n for own in self._each("segment", finder.free) for n in own)]
        self._segment = segment
        if "label" in map(self._roles.get, segment):
            raise InputError.about("segment", "must not be the column of the answers.")
        named = self._texts("score"), self._texts("predicted")
        is_nested = names_nested(finder, *named)
        predicted, scores = ([], []) if is_nested else (self._all("predicted"), self._take("score"))
        text, features = self._all("text"), self._all("features")
        # What only a pattern names may still be an id or the labels.
        parts = [
            n for own in self._texts("features") for n in dict.fromkeys([own, *own.split(",")])
        ]
        in_full = match_names([*dict.fromkeys(map(str.strip, parts))], features).values()
        finder.free += [name for name in features if name not in in_full]

        labels: list[Hashable] = [*(finder.options.classes or ())]
        labels += table.texts(known).drop_nulls().unique().sort().to_list() if known else []
        search = ModelFinder(table, finder, labels, self.named)
        nested = named_models(finder, *named, labels) if is_nested else []
        nested = nested if any(named) else usual_model(finder, labels)
        models = search.adopt(nested) if nested else search.find(scores, predicted)
        outputs = [name for one in models for name in one.names] + search.repeats
        if not search.open_ended:
            classes = [*search.labels, *(name for one in models for name in one.classes)]
            self._classes = Labels.found_in(classes)
            self._answers += [said for one in models if (said := one.labels(table)) is not None]

        free = [name for name in table.cells.columns if name in {*finder.free}]
        unused = {name: reason for name in free if (reason := self._doubt(name))}
        is_open = self.named.get("text") is None and self.named.get("features") is None
        if is_open:
            text = [name for name in free if name not in unused and self._is_text(name)]
            features = [name for name in free if name not in text]
        if is_open and not search.open_ended:
            unused |= dict.fromkeys(self._unnamed_truth(text, features, unused), "labels")
        features = [name for name in features if name not in unused and name not in outputs]
        others = [name for name in free if name not in {*text, *features, *unused, *segment}]
        for name in others:
            unused[name] = "prose" if self._is_text(name) else "other"
        for name in segment:
            unused.pop(name, None)
        if not (text or features or models):
            ways = (option(name) for name in ("text", "features", "predicted", "score"))
            hint = message("Name columns with {} or {}, or a model's with {} or {}.", *ways)
            raise finder.fault("has no column that is plainly one to learn from", hint)

        vectors = {
            name: own for name in features if (own := cells.vector_length(table.cells[name]))
        }
        numbers = [name for name in features if table.numbers(name) is not None]
        table.refuse_strays(
            [*(name for one in models if not one.reading for name in one.scores), *numbers]
        )
        categories = [name for name in features if name not in {*numbers, *vectors}]
        barred = [*outputs, *(n for n, role in self._roles.items() if role in ("known", "label"))]
        hidden = {*barred, *(name for name, reason in unused.items() if reason == "labels")}
        shown = self._chosen(barred) or self._readable(hidden)
        learnt = text, numbers, categories, vectors, models
        as_named = self._texts("features")
        if is_open:
            as_named = features if len(features) <= MOST_FEATURES_SPELT_OUT else ["*"]
        return PoolRoles(*learnt, known, segment, shown, unused, search.open_ended, as_named)

    def _unnamed_truth(
        self, text: list[str], features: list[str], unused: Mapping[str, Reason]
    ) -> list[str]:
        """Return a lone category at one end of the others: that is where a truth is kept."""
        table, kept = self.table, [name for name in features if name not in unused]
        learnt = [name for name in table.cells.columns if name in {*text, *kept}]
        is_placed = any(role in ("label", "known") for role in self._roles.values())
        if is_placed or "labels" in unused.values() or len(learnt) < 2:
            return []
        words = [name for name in kept if table.numbers(name) is None]
        words = [name for name in words if not cells.vector_length(table.cells[name])]
        is_lone = len(words) == 1 and words[0] in (learnt[0], learnt[-1])
        is_lone = is_lone and words[0] not in self._segment and table.texts(words[0]).n_unique() > 1
        return words if is_lone else []

    def _chosen(self, barred: Sequence[str]) -> list[str]:
        among = [name for name in self.table.cells.columns if name not in barred]
        chosen = [name for names in self._each("columns", among) for name in names]
        if telling := [name for name in chosen if name in barred]:
            problem = f"names {some(telling)}, whose labels or scores would sway the reviewer."
            raise InputError.about("columns", problem, "Leave that out.")
        return [*dict.fromkeys(chosen)]

    def _readable(self, hidden: set[str]) -> list[str]:
        """Return the other columns, but for embeddings and empty ones."""
        table = self.table.cells
        stems = {name: re.sub(r"\d+", "0", name) for name in table.columns if name not in hidden}
        sizes = Counter(stems.values())
        names = [n for n, stem in stems.items() if sizes[stem] < FEWEST_COLUMNS_OF_AN_EMBEDDING]
        names = [name for name in names if not cells.vector_length(table[name])]
        return [name for name in names if cells.texts(cells.sample(table[name])).count()]

    def _is_text(self, name: str) -> bool:
        column = self.table.cells[name]
        if self.table.numbers(name) is not None or column.dtype.is_temporal():
            return False
        if cells.vector_length(own := cells.sample(column)):
            return False
        if not len(distinct := cells.texts(own).drop_nulls().unique()):
            return False
        # Some scripts have no spaces.
        words = distinct.str.count_matches(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]|\S*\pL\S*")
        is_varied = len(distinct) > min(MOST_CATEGORIES, len(own) / 2)
        is_prose = words.sum() >= FEWEST_WORDS_OF_PROSE * len(distinct)
        return bool(_TEXT.fullmatch(_words(name))) or (is_varied and is_prose)

    def _doubt(self, name: str) -> Reason | None:
        """Tell why a column is not learnt from unless the user names it."""
        column, words = self.table.cells[name], _words(name)
        if name.casefold().startswith(PREFIX) or _MODELS.fullmatch(words):
            return "labels"
        inside = (path.removeprefix(name) for path in self.finder.sample.under(name))
        if any(_MODELS.fullmatch(own) or _INSIDE.search(own) for own in map(_words, inside)):
            return "labels"
        values = self.table.numbers(name)
        if values is not None and cells.has_fractions(values):
            parts = filter(None, (affix.fullmatch(name) for affix in AFFIXES))
            is_score = len(self._classes) and re.fullmatch(CONFIDENCE[0], plain_name(name))
            return (
                "labels" if is_score or any(self._classes.code(p[2]) >= 0 for p in parts) else None
            )
        if cells.vector_length(column):
            return None
        own = self.table.texts(name) if values is None else values
        if not (filled := own.count()):
            return "other"
        distinct = own.drop_nulls().unique()
        is_named = _LABELS.fullmatch(words) or re.fullmatch("|".join(TRUTH), plain_name(name))
        if is_named or self._holds_labels(own, distinct):
            return "labels"
        if _ID.fullmatch(words):
            return "id"
        if values is None:
            is_unique = len(distinct) > max(0.9 * filled, MOST_CATEGORIES)
            return "id" if is_unique and not self._is_text(name) else None
        if len(distinct) < max(len(own), 3):
            return None
        is_dense = (values - values.min() < 2 * len(values)).all()
        return "id" if is_dense or values.is_sorted() or len(values) > 1000 else None

    def _holds_labels(self, own: pl.Series, distinct: pl.Series) -> bool:
        """Tell whether a column holds the classes, or a model's labels under other names."""
        if not 1 < len(distinct) <= len(own) / 4:
            return False
        for answers in self._answers:
            if (
                answers.n_unique()
                == own.n_unique()
                == pl.DataFrame({"a": own, "b": answers}).n_unique()
            ):
                return True
            is_model = (
                self._roles.get(answers.name) != "label" and len(distinct) <= answers.n_unique()
            )
            if is_model and _follows(cells.texts(own), answers):
                return True
        if own.dtype != pl.String or len(distinct) > 2 * len(self._classes):
            return False
        # Many a feature is yes or no, as the classes may be.
        named = distinct.filter(~distinct.str.contains(r"^(?i:yes|no|y|n|true|false|\d+)$"))
        return bool(2 * (self._classes.codes(named.to_list()) >= 0).sum() > len(distinct))


def _follows(own: pl.Series, answers: pl.Series) -> bool:
    """Tell whether a column equals some labels in far more rows than by chance."""
    filled = own.drop_nulls()
    chance = sum((filled == value).sum() * (answers == value).sum() for value in filled.unique())
    chance /= len(filled) * len(answers)
    return bool((own == answers).sum() / len(filled) > (1 + chance) / 2)
