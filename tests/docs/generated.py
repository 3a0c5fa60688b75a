"""Generated rows for the files that the guides import, in the columns that the guides show."""

import json
import random
import re
from datetime import UTC, datetime, timedelta

from tests.docs.pages import PAGES

USERS, ITEMS = 60, 18
_START = datetime(2026, 1, 1, tzinfo=UTC)
_TOPICS = ("harbour", "kitchen", "marathon")


def _choices():
    """Each user keeps to one of three kinds of item, and makes two choices at a time."""
    chance = random.Random(0)
    for user in range(USERS):
        start = _START + timedelta(hours=chance.randrange(600))
        for step, item in enumerate(chance.sample(range(user % 3, ITEMS, 3), 4)):
            yield user, item, start + timedelta(hours=20 * (step // 2))


def _prose(item):
    return f"{_TOPICS[item % 3]} {random.Random(item).randbytes(40).hex()}"


def _gorse(records):
    return [json.dumps(record) for record in records]


ROWS = {
    "products.csv": [f"p{n},Product {n},{_TOPICS[n % 3]},Brand {n % 5},{n + 1}.25,yes" for n in range(ITEMS)],
    "orders.csv": [f"o{u}-{time:%j%H},u{u},p{n},1,{n + 1}.25,{time:%Y-%m-%d %H:%M}" for u, n, time in _choices()],
    "films.csv": [f"f{n},Film {n},{('Drama', 'Comedy', 'Western')[n % 3]},2000,{_prose(n)}" for n in range(ITEMS)],
    "ratings.csv": [f"u{u},f{n},{4 + n % 2},{time.timestamp():.0f}" for u, n, time in _choices()],
    "articles.csv": [f"n{n},Story {n},{_prose(n)},Gazette,{_START.isoformat()}" for n in range(ITEMS)],
    "reads.csv": [f"u{u},n{n},{time.isoformat()},30" for u, n, time in _choices()],
    "members.csv": [f"u{n},Member {n},1995-0{n % 9 + 1}-15,31.2{n:02},121.5,{'fm'[n % 2]},f|m," for n in range(USERS)],
    "swipes.csv": [f"u{u},u{n},{('like', 'pass')[n % 2]},{time.isoformat()}" for u, n, time in _choices() if u != n],
    "users.jsonl": _gorse({"UserId": f"u{n}", "Labels": [], "Comment": ""} for n in range(USERS)),
    "items.jsonl": _gorse(
        {"ItemId": str(n), "IsHidden": False, "Categories": [_TOPICS[n % 3]], "Timestamp": _START.isoformat()}
        for n in range(ITEMS)
    ),
    "feedback.jsonl": _gorse(
        {"FeedbackType": "star", "UserId": f"u{u}", "ItemId": str(n), "Timestamp": time.isoformat()}
        for u, n, time in _choices()
    ),
}

FEED = f"""<rss version="2.0"><channel><title>Example</title>
<item><guid>1</guid><title>A generated post</title><description>{_prose(100)}</description></item>
</channel></rss>"""


def write_files(folder):
    """Each starts with the header and the rows that its guide shows."""
    shown = {
        re.findall(r"`(\w+\.csv)`", block.before)[-1]: block.text
        for name, page in PAGES.items()
        if name.startswith("docs/guides/")
        for block in page.blocks
        if block.language == "csv"
    }
    for name, rows in ROWS.items():
        (folder / name).write_text(shown.get(name, "") + "\n".join(rows) + "\n", encoding="utf-8")
    (folder / "feed.xml").write_text(FEED, encoding="utf-8")
