"""Fetches the page that a post links to, and keeps its main text."""

from nextpick.connectors.feeds.confinement import confined
from nextpick.connectors.feeds.posts import Post, with_body
from nextpick.connectors.outbound import FetchFailed, Policy, fetch
from nextpick.core.extras import require_extra


def require_extractor() -> None:
    require_extra("articles", "Fetching full articles", "trafilatura")


def with_article(post: Post, policy: Policy) -> Post:
    """The post as it was, unless its page says more."""
    if post.url is None:
        return post
    reply = fetch(post.url, policy, {"Accept": "text/html, application/xhtml+xml"})
    if reply.status != 200:
        raise FetchFailed(f"Its server answered {reply.status}.")
    if "html" not in reply.headers.get("content-type", "html").lower():
        return post
    return confined(policy.seconds, _with_page)(post, reply.body)


def _with_page(post: Post, page: bytes) -> Post:
    import trafilatura

    article = trafilatura.extract(page, output_format="html", include_comments=False, include_formatting=True)
    return with_body(post, article or "", post.url or "")
