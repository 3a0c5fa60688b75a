"""A project as small as imports need: a real log, and documents folded from it without the engine."""

from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from nextpick.backends.sql.log import SqliteLog
from nextpick.connectors.files.documents import import_documents
from nextpick.connectors.files.events import import_events
from nextpick.connectors.files.options import ImportOptions
from nextpick.core.records import Declaration, Edit, Event, edited
from nextpick.core.settings import Settings
from nextpick.storage.log import scan

NOW = 1_800_000_000.0


class SmallProject:
    def __init__(self, folder, log):
        self.folder, self.log = folder, log
        self._position = 0
        self._named = set()
        self._documents = {"item": {}, "user": {}}
        self._types = {subject: Settings().declared_types(subject) for subject in self._documents}

    def file(self, content, name="data.csv"):
        path = self.folder / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def load(self, kind, *files, now=NOW, **options):
        """Each file is a path, or the text of a file."""
        paths = [f if isinstance(f, Path) else self.file(f, f"data{n or ''}.csv") for n, f in enumerate(files)]
        if kind == "event":
            return import_events(paths, self.log, Settings(), ImportOptions(**options), now)
        return import_documents(kind, paths, self.log, self, ImportOptions(**options), now, check=lambda *_: None)

    def events(self):
        return [record for batch in scan(self.log) for record in batch.records if isinstance(record, Event)]

    def items(self):
        return dict(self.documents("item"))

    def document(self, subject, id):
        self._catch_up()
        return self._documents[subject].get(id, {} if subject == "item" and id in self._named else None)

    def documents(self, subject):
        self._catch_up()
        return ((id, fields) for id, fields in self._documents[subject].items())

    def field_types(self, subject):
        self._catch_up()
        return dict(self._types[subject])

    def _catch_up(self):
        for batch in scan(self.log, self._position):
            self._position = batch.positions[-1]
            for record in batch.records:
                if isinstance(record, Declaration):
                    self._types[record.subject] = record.types | self._types[record.subject]
                elif isinstance(record, Edit):
                    documents = self._documents[record.subject]
                    documents[record.id] = edited(documents.get(record.id), record)
                elif isinstance(record, Event):
                    self._named.add(record.item)


@contextmanager
def small_project():
    with TemporaryDirectory() as folder, closing(SqliteLog(Path(folder) / "log.db")) as log:
        yield SmallProject(Path(folder), log)
