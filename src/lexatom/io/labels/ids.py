"""Ids as people and other programs copy them, and the samples that they name."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from urllib.parse import parse_qs, unquote, urlsplit

from lexatom.io.labels.text import after_spreadsheet, tidy, without_accents

_SUFFIX = re.compile(r"\.[a-z]\w{1,3}$")
_REPEAT = re.compile(r" #\d+$")
_LABEL_STUDIO_UPLOAD = re.compile(r"(^|.*/)[0-9a-f]{8}-(?=[^/]+$)")
_ROBOFLOW_COPY = re.compile(r"_([a-z]{3,4})\.rf\.[0-9a-z]+\.\w+$")


def usable_ids(ids: Sequence[str] | range) -> Sequence[str] | range:
    """Ids that can be written as UTF-8, and that all differ: "7" twice is "7 #1" and "7 #2"."""
    if isinstance(ids, range):
        return ids
    if not "".join(ids).isascii():
        ids = [name.encode(errors="backslashreplace").decode() for name in ids]
    if len(set(ids)) == len(ids):
        return ids
    counts, seen = Counter(ids), Counter[str]()
    numbered = []
    for name in ids:
        seen[name] += 1
        numbered.append(f"{name} #{seen[name]}" if counts[name] > 1 else name)
    return numbered


class IdIndex:
    """Finds samples by id: whole, as a longer path, as a file name, or as an export has it."""

    def __init__(self, ids: Sequence[object]) -> None:
        self.ids = ids

    def find(self, name: str) -> list[int]:
        """The rows that this may mean, by the closest kind of match that there is."""
        if isinstance(self.ids, range):
            key = after_spreadsheet(name)
            return [self.ids.index(int(key))] if key.isdecimal() and int(key) in self.ids else []
        if rows := self._exact.get(name):
            return rows
        key = _path_key(name)
        if re.match(r"\w+://|/data/", name):
            address = urlsplit(name)
            key = _path_key(parse_qs(address.query).get("d", [unquote(address.path)])[0])
        original = _ROBOFLOW_COPY.sub(r".\1", _LABEL_STUDIO_UPLOAD.sub("", key))
        for form in (lambda key: key, _rough):
            whole, short = self._keys if form is not _rough else self._rough_keys
            for text in (form(key), form(original)):
                longer = (whole[ending] for ending in _endings(text) if ending in whole)
                if rows := short.get(text) or next(longer, None):
                    return rows
        return []

    def twins(self, name: str) -> list[int]:
        """The rows that a spreadsheet would give this id, as 7 for both 7 and 007."""
        is_number = name.isdecimal() and not isinstance(self.ids, range) and self._has_zeros
        return self._keys[0].get(_path_key(name), []) if is_number else []

    @cached_property
    def _exact(self) -> dict[str, list[int]]:
        rows = defaultdict(list)
        for row, name in enumerate(self.ids):
            rows[tidy(str(name))].append(row)
        return rows

    @cached_property
    def _has_zeros(self) -> bool:
        return any(name[:1] == "0" and name.isdecimal() and len(name) > 1 for name in self._exact)

    @cached_property
    def _keys(self) -> tuple[dict[str, list[int]], dict[str, list[int]]]:
        return _index([_path_key(str(name)) for name in self.ids])

    @cached_property
    def _rough_keys(self) -> tuple[dict[str, list[int]], dict[str, list[int]]]:
        return _index([_rough(_path_key(str(name))) for name in self.ids])


def _index(keys: list[str]) -> tuple[dict[str, list[int]], dict[str, list[int]]]:
    """The rows by their whole key, and by each shorter form of it."""
    whole, short = defaultdict(list), defaultdict(list)
    for row, key in enumerate(keys):
        whole[key].append(row)
        endings = _endings(key)
        stems = [_SUFFIX.sub("", ending) for ending in endings]
        for form in {*endings, *stems, after_spreadsheet(stems[-1]), _REPEAT.sub("", key)}:
            short[form].append(row)
    return whole, short


def _path_key(name: str) -> str:
    return after_spreadsheet(name).replace("\\", "/").removeprefix("./")


def _rough(key: str) -> str:
    """Without what uploads and conversions change: accents, punctuation and the file's format."""
    if not _SUFFIX.search(key):
        return without_accents(key)
    stem = re.sub(r"[(),']", "", _SUFFIX.sub("", without_accents(key)))
    return re.sub(r"[\s_.-]+", "_", stem).strip("_") + ".any"


def _endings(key: str) -> list[str]:
    parts = key.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]
