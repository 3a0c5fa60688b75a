"""Stories and the feed: how well reposts fold, how fast posts are taken in, and how fast a large feed answers.

python benchmarks/news.py THUCNEWS_FOLDER [--posts 200000]

The reposts, and the posts and readers of the large feed, are generated from the real articles.
"""

import argparse
import random
import re
import sqlite3
import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path

from msgspec.structs import replace
from thucnews import articles, headlines

from nextpick.cli.init import create_project
from nextpick.cli.wiring import project_in
from nextpick.control.documents import write_documents
from nextpick.control.upkeep import Upkeep
from nextpick.core.intake import IncomingEvent, event_records
from nextpick.core.requests import Request
from nextpick.core.settings import TrainingSettings
from nextpick.state.stories import Stories
from nextpick.training.train import train

HEADLINE = 24
# Two articles of the set are true near-duplicates if this share of their 5-character runs is in both.
TRUE_DUPLICATE = 0.5
SOURCES, READERS = 200, 300


def clauses(text):
    """Short ones, so that two posts which draw the same clause are not the same story."""
    return re.findall(r"[^，。！？]{1,20}[，。！？]?", text)


def reposts(text, other, chance):
    """`other` lends the new headline and lead. The set runs each headline into its text, so a headline is its start."""
    body = text[HEADLINE:]
    lead = min(100, len(body) // 5)
    kept = int(len(body) * chance.uniform(0.6, 0.9))
    return {
        "a new headline": other[:HEADLINE] + body,
        "a new lead": text[:HEADLINE] + other[HEADLINE : HEADLINE + lead] + body[lead:],
        "a cut ending": text[:HEADLINE] + body[:kept],
        "all three": other[: HEADLINE + lead] + body[lead:kept],
    }


def distinct(texts):
    """By exact comparison, which owes nothing to the method under test."""
    kept, holders = [], {}
    for text in texts:
        runs, shared = {text[start : start + 5] for start in range(len(text) - 4)}, {}
        for run in runs:
            for other in holders.get(run, ()):
                shared[other] = shared.get(other, 0) + 1
        if all(count < TRUE_DUPLICATE * (len(runs) + kept[other][1] - count) for other, count in shared.items()):
            for run in runs:
                holders.setdefault(run, []).append(len(kept))
            kept.append((text, len(runs)))
    return [text for text, _ in kept]


def folding(texts, titles):
    originals, chance = distinct(texts), random.Random(0)
    print(f"{len(originals)} distinct articles; {len(texts) - len(originals)} true near-duplicates left out")
    edited = [reposts(text, "".join(chance.sample(titles, 12)), chance) for text in originals]
    for label, first, second in (("other sources", "a", "b"), ("one source", "a", "a")):
        for edit in edited[0]:
            stories = Stories()
            story = []
            for number, text in enumerate(originals):
                story.append(number if (found := stories.add(number, text, first)) is None else story[found])
            merged = len(story) - len(set(story))
            for number, texts in enumerate(edited, len(edited)):
                story.append(number if (found := stories.add(number, texts[edit], second)) is None else story[found])
            folded = statistics.mean(story[number] == story[len(edited) + number] for number in range(len(edited)))
            print(f"  {label}, {edit}: {folded:.1%} fold; {merged / len(originals):.1%} of distinct articles merge")


def intake(texts, project):
    """Checked, stored durably, segmented, weighted and folded, beside bare SQLite inserts of the same texts."""
    batches = [
        [{"id": f"{round}-{n}", "title": text[:HEADLINE], "text": text[HEADLINE:]} for n, text in enumerate(texts)]
        for round in range(3)
    ]
    started = time.perf_counter()
    for posts in batches:
        for start in range(0, len(posts), 100):
            write_documents(project, "item", posts[start : start + 100], time.time(), partial=False)
            project.follower.catch_up()
    ours, started = time.perf_counter() - started, time.perf_counter()
    with closing(sqlite3.connect(project.folder / "bare.db")) as bare:
        bare.executescript("PRAGMA journal_mode = WAL; CREATE TABLE posts (id TEXT PRIMARY KEY, title, text)")
        for posts in batches:
            for start in range(0, len(posts), 100):
                with bare:
                    bare.executemany("INSERT INTO posts VALUES (:id, :title, :text)", posts[start : start + 100])
    ratio = ours / (time.perf_counter() - started)
    print(f"Intake: {3 * len(texts) / ours:,.0f} articles a second on one core, {ratio:.0f}x the time of bare inserts")


def stock(project, labelled, titles, count):
    """One post in twenty is a repost. Each reader keeps to one category, and half of them subscribe to ten sources."""
    chance, now, pools = random.Random(0), time.time(), {}
    for label, text in labelled:
        pools.setdefault(label, []).extend(clauses(text))
    labels, ids = list(pools), {label: [] for label in pools}
    for start in range(0, count, 2000):
        posts = []
        for number in range(start, min(count, start + 2000)):
            label = chance.choice(labels)
            text = posts[-1]["text"] if number % 20 == 19 else "".join(chance.sample(pools[label], 16))
            post = {"title": chance.choice(titles), "text": text, "source": f"s{chance.randrange(SOURCES)}"}
            posts.append(post | {"id": f"p{number}", "published": now - 10 * (count - number)})
            ids[label].append(f"p{number}")
        write_documents(project, "item", posts, now, partial=False)
    subscribers = [
        {"id": f"r{n}", "subscriptions": [f"s{s}" for s in chance.sample(range(SOURCES), 10)]}
        for n in range(0, READERS, 2)
    ]
    write_documents(project, "user", subscribers, now, partial=False)
    reads = [
        IncomingEvent("view", f"r{reader}", item, now - chance.uniform(0, 20_000))
        for reader in range(READERS)
        for item in chance.sample(ids[labels[reader % len(labels)]][-2000:-200], 50)
    ]
    project.log.append(event_records(reads, project.settings, now))
    project.follower.checkpoint()


def median_ms(project, scenario):
    times = []
    for number in range(2 * READERS):
        started = time.perf_counter()
        answer = project.recommend(Request(user=f"r{number % READERS}", scenario=scenario), time.time())
        times.append(time.perf_counter() - started)
        assert len(answer.items) == 10
    return 1000 * statistics.median(times)


def feed(project, count):
    for state in ("no model", "trained"):
        if state == "trained":
            train(replace(project.settings, training=TrainingSettings(moments=1000)), project.log, project.folder)
            Upkeep(project).maintain()
        ours, plain = median_ms(project, "feed"), median_ms(project, "trending")
        print(f"Feed over {count:,} posts, {state}: {ours:.2f} ms at the median, {ours / plain:.1f}x trending")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--posts", type=int, default=200_000, help="0 leaves the feed out")
    options = parser.parse_args()
    labelled, titles = articles(options.folder), [title for _, title in headlines(options.folder)]
    folding([text for _, text in labelled], titles)
    with tempfile.TemporaryDirectory() as scratch:
        for name in ("intake", "feed"):
            create_project(Path(scratch, name), "news")
        with project_in(Path(scratch, "intake")) as project:
            Upkeep(project).warm_up()
            intake([text for _, text in labelled], project)
        if options.posts:
            with project_in(Path(scratch, "feed")) as project:
                stock(project, labelled, titles, options.posts)
                Upkeep(project).warm_up()
                feed(project, options.posts)
