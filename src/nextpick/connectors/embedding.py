"""Gives items, and readers who wrote something, a vector from a pretrained model."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Protocol

import msgspec
import numpy as np
import xxhash

from nextpick.control.project import Project
from nextpick.core.errors import Unavailable
from nextpick.core.extras import needing_extra
from nextpick.core.records import Edit, Fields, Subject
from nextpick.storage.log import scan

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# Holds a digest of the model and the text. A vector with none beside it is the user's own, and is left alone.
MADE_FROM = "vector_of"
_TEXT_FIELDS: dict[Subject, tuple[str, ...]] = {"item": ("title", "text"), "user": ("writing",)}
# More than these models read.
_OPENING = 4000
_TEXTS_PER_WRITE = 32


class TextModel(Protocol):
    name: str

    def vectors(self, texts: Sequence[str]) -> np.typing.NDArray[np.float32]: ...


class Pretrained:
    """`name` is a Sentence Transformers model on Hugging Face, or a folder that holds one."""

    def __init__(self, name: str) -> None:
        with needing_extra("embeddings", "A pretrained model"):
            from sentence_transformers import SentenceTransformer
        try:
            self.name, self._model = name, SentenceTransformer(name)
        except (OSError, ValueError) as error:
            raise Unavailable(f'The model "{name}" cannot be loaded. Check `model` under [text]. {error}') from None

    def vectors(self, texts: Sequence[str]) -> np.typing.NDArray[np.float32]:
        return np.asarray(self._model.encode(list(texts), normalize_embeddings=True, show_progress_bar=False))


class Embedder:
    def __init__(self, project: Project, model: TextModel) -> None:
        self._project, self._model = project, model
        self._position = 0

    def catch_up(self, now: float) -> Iterator[int]:
        """Embeds what was written since the last call, newest first. Yields how many each write stored."""
        edited: dict[tuple[Subject, str], None] = {}
        position = self._position
        for batch in scan(self._project.log, position):
            edited |= {(record.subject, record.id): None for record in batch.records if type(record) is Edit}
            position = batch.positions[-1]
        due = self._due(reversed(edited))
        while chunk := list(islice(due, _TEXTS_PER_WRITE)):
            vectors = self._model.vectors([text for _, _, text in chunk]).astype(float).round(5).tolist()
            # Asked again, since a document may have been edited or erased while the model worked.
            still_due = set(self._due((subject, id) for subject, id, _ in chunk))
            edits = [
                Edit(subject, id, self._fields(text, vector), now, partial=True)
                for (subject, id, text), vector in zip(chunk, vectors, strict=True)
                if (subject, id, text) in still_due
            ]
            yield self._project.log.append(edits)
        self._position = position

    def _due(self, documents: Iterable[tuple[Subject, str]]) -> Iterator[tuple[Subject, str, str]]:
        for subject, id in documents:
            fields = self._project.follower.document(subject, id) or {}
            text = "\n".join(filter(None, map(fields.get, _TEXT_FIELDS[subject])))[:_OPENING]
            if fields.get(MADE_FROM) != self._digest(text) and (MADE_FROM in fields or "vector" not in fields):
                yield subject, id, text

    def _fields(self, text: str, vector: list[float]) -> Fields:
        return {"vector": vector if text else None, MADE_FROM: self._digest(text)}

    def _digest(self, text: str) -> str | None:
        return xxhash.xxh3_64_hexdigest(msgspec.json.encode([self._model.name, text])) if text else None
