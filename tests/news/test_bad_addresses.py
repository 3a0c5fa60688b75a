"""Bad input to the routes that take an address, which generated requests leave out."""

from xml.sax.saxutils import quoteattr


def test_what_is_no_web_address_is_refused_and_never_looked_up(api, bearer, refusal, site, lookups):
    admin = bearer("admin")
    api.post("/v1/readers", json={"id": "ann"})
    broken = [" ", "http://", "http://[", "/feed", site.url(scheme="ftp"), site.url("/" + "a" * 5000), site.url("x/")]
    for url in broken:
        refusal(api.post("/v1/feeds", json={"url": url}, headers=admin), 422)
        refusal(api.post("/v1/readers/ann/link", json={"feed": url}), 422)
    outlines = "".join(f"<outline xmlUrl={quoteattr(url)}/>" for url in broken)
    listed = api.post("/v1/opml", content=f"<opml>{outlines}</opml>", headers=admin).json()
    assert (listed["added"], len(listed["skipped"]), lookups) == (0, len(broken), [])


def test_a_body_of_the_wrong_shape_is_refused(api, bearer):
    admin = bearer("admin")
    bodies = [
        b"",
        b"[]",
        b'{"url": 1}',
        b'{"feed": []}',
        b'{"opml": null}',
        b"\xff\xfe",
        b"<opml>",
        b"<opml>&a;</opml>",
    ]
    for route in ("/v1/feeds", "/v1/opml", "/v1/readers/ann/link"):
        for body in bodies:
            assert api.post(route, content=body, headers=admin).status_code in (400, 422), (route, body)
