import time

import httpx
import msgspec

from nextpick.control.documents import write_documents
from nextpick.search.request import Search


def use_opensearch(root, url, retrieval=""):
    with (root / "nextpick.toml").open("a") as file:
        file.write(f'\n[backends]\nsearch = "{url}"\n[retrieval]\n{retrieval}\n')


def cluster(url, method, path, **options):
    """A call that nextpick does not make. {} in the path is the URL's prefix."""
    address = httpx.URL(url)
    target = f"http://{address.netloc.decode()}{path.format(address.path[1:])}"
    return httpx.request(method, target, timeout=60, trust_env=False, **options).raise_for_status().json()


def add(project, *items, partial=False):
    write_documents(project, "item", items, time.time(), partial=partial)


def search(project, q, **options):
    asked = msgspec.convert({"q": q, **options}, Search)
    return project.search(asked, asked.request(), time.time())


def ids(project, q, **options):
    """From the real index, not from one that stands in for it."""
    found = search(project, q, **options)
    assert not found.fallback, found.note
    return [hit.id for hit in found.items]
