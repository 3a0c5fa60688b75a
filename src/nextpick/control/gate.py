"""The one check of a key or a token, whichever protocol brings it."""

import re
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from nextpick.control.apps import App, Apps
from nextpick.control.database import ControlDatabase
from nextpick.control.keys import Key, Keys
from nextpick.control.origins import is_listed
from nextpick.control.rates import Buckets
from nextpick.control.refusals import Forbidden, RateLimited, Unauthenticated
from nextpick.control.roles import PERMISSIONS, Permission, Role, roles_with
from nextpick.control.signing import hashed, is_signed
from nextpick.control.tokens import ACCESS_PREFIX, USER_PREFIX, access_token, claims_of, user_digest, user_token
from nextpick.core.errors import InvalidInput

# A caller may get this many seconds ahead of its rate.
BURST_SECONDS = 2
FAILED_TRIES, FAILED_TRIES_PER_SECOND = 10, 10 / 60
GUEST_ID = re.compile(r"guest:[0-9a-f]{32}")

_MAKE_A_KEY = "`nextpick keys create --role server` makes one."


class Grant(Struct, frozen=True):
    """`id` is the key's id or the app's key, and is no secret. `user` is the digest in a valid user token."""

    project: str
    role: Role | Literal["app"]
    id: str
    permissions: frozenset[Permission]
    user: str | None = None

    def may_act_as(self, user: str) -> bool:
        return self.is_signed_in_as(user) or bool(GUEST_ID.fullmatch(user))

    def is_signed_in_as(self, user: str) -> bool:
        """A server or an app vouches for its users itself."""
        return self.role != "public" or self.user == user_digest(user)


class Browser(Struct, frozen=True):
    """What comes with a public key. A phone app sends no origin."""

    origin: str | None
    user_token: str | None


class Gate:
    """Safe to use from several threads. Every gate on a database sees a revocation at once, and shares its limits."""

    def __init__(self, database: ControlDatabase) -> None:
        self.keys, self.apps = Keys(database), Apps(database)
        self._callers = Buckets(database.shared_folder, "callers")
        # Apart, so that strangers at many addresses cannot crowd a key's bucket out.
        self.addresses = Buckets(database.shared_folder, "addresses")

    def admit(self, secret: str, needs: Permission, now: float, browser: Browser | None = None) -> Grant:
        """Counts one request against the rate limit. Raises `Unauthenticated`, `Forbidden` or `RateLimited`.

        A protocol that passes `browser` must also ask `Grant.may_act_as`. Without it, public keys are refused.
        """
        grant, rate = self.identify(secret, now, browser)
        self.allow(grant, rate, needs, now)
        return grant

    def identify(self, secret: str, now: float, browser: Browser | None) -> tuple[Grant, int]:
        """The first half of `admit`: who is calling, and their rate limit."""
        if secret.startswith(ACCESS_PREFIX):
            return self._of_token(secret, now)
        if (key := self.keys.check(secret)) is None:
            raise Unauthenticated(_why_unknown(secret))
        user = self._user_of(key, browser, now) if key.role == "public" else None
        return Grant(key.project, key.role, key.id, PERMISSIONS[key.role], user), key.rate

    def allow(self, grant: Grant, rate: int, needs: Permission, now: float) -> None:
        """The second half of `admit`."""
        if needs not in grant.permissions:
            if grant.role != "app":
                raise Forbidden(f"A {grant.role} key cannot use this route. It is for {roles_with(needs)} keys.")
            raise Forbidden(
                "Only an admin key can use this route."
                if needs == "administer"
                else f'This token lacks the scope "{needs}". `nextpick apps change --scope` sets the scopes of an app.'
            )
        if rate and (wait := self._callers.take(grant.id, rate, rate * BURST_SECONDS, now)):
            kind = "app" if grant.role == "app" else "key"
            limit = f"This {kind} may send {rate:,} requests a second (`nextpick {kind}s change --rate` sets that)."
            raise RateLimited(limit, wait)

    def access_token(self, key: str, secret: str, scopes: Sequence[str], address: str, now: float) -> tuple[str, App]:
        """With no `scopes`, the token has all the app's. Raises `InvalidInput` for a scope that the app lacks."""
        app, secrets = self.apps.with_secrets(key, now)
        digest = hashed(secret)
        matching = next((stored for stored in secrets if stored.hash == digest), None)
        if app is None or matching is None:
            # The right secret always passes. It is too long to guess, and a replica that still has the old one
            # must not lock out the others at its address.
            tries = f"tries {address} {app and app.key}"
            if wait := self.addresses.take(tries, FAILED_TRIES_PER_SECOND, FAILED_TRIES, now):
                raise RateLimited("Too many tries from this address had a wrong key or secret.", wait)
            raise Unauthenticated("The key or the secret is wrong, or the app is revoked.")
        if app.state != "active":
            raise Forbidden("This app has applied, and an admin has yet to approve it.")
        if not set(scopes) <= set(app.scopes):
            raise InvalidInput(f"This app may ask only for these scopes: {' '.join(app.scopes)}.")
        if app.rate and (wait := self._callers.take(f"tokens {app.key}", app.rate, app.rate * BURST_SECONDS, now)):
            raise RateLimited("This app asks for tokens too often. Use each until it expires.", wait)
        return access_token(
            app.key, dict.fromkeys(scopes or app.scopes), now + app.token_ttl, matching.signing_key
        ), app

    def user_token(self, issuer: Grant, user: str, expires: float, now: float) -> str:
        """It ends early if its issuer is revoked."""
        if GUEST_ID.fullmatch(user):
            raise InvalidInput("Ids of this form are kept for guests, who need no token. Give an account's id.")
        if not (signing_keys := self._signing_keys(issuer.project, issuer.id, now)):
            raise Unauthenticated(_why_unknown(""))
        return user_token(issuer.id, user, expires, signing_keys[0])

    def _of_token(self, token: str, now: float) -> tuple[Grant, int]:
        claims = claims_of(token, ACCESS_PREFIX)
        app, secrets = self.apps.with_secrets(claims.issuer if claims else "", now)
        if not (claims and app and any(is_signed(token, secret.signing_key) for secret in secrets)):
            raise Unauthenticated("This token is unknown or revoked. Get another from POST /v1/token.")
        if now >= claims.expires:
            raise Unauthenticated("This token has expired. Get another from POST /v1/token.")
        bought = claims.subject.split("-")
        return Grant(app.project, "app", app.key, frozenset(s for s in app.scopes if s in bought)), app.rate

    def _user_of(self, key: Key, browser: Browser | None, now: float) -> str | None:
        if browser is None:
            raise Forbidden(f"A public key works only on the HTTP API. Use a server key: {_MAKE_A_KEY}")
        if browser.origin is not None and not is_listed(browser.origin, key.origins):
            raise Forbidden(
                f"This key does not list the origin {browser.origin[:200]}. "
                f"`nextpick keys change {key.id} --origin ORIGIN` sets its origins."
            )
        if (token := browser.user_token) is None:
            return None
        claims = claims_of(token, USER_PREFIX)
        signing_keys = self._signing_keys(key.project, claims.issuer, now) if claims else []
        if not (claims and now < claims.expires and any(is_signed(token, signing) for signing in signing_keys)):
            raise Unauthenticated("The user token is expired or unknown. Your server gets one from /v1/user-tokens.")
        return claims.subject

    def _signing_keys(self, project: str, issuer: str, now: float) -> list[str]:
        if of_key := self.keys.signing_key(project, issuer):
            return [of_key]
        app, secrets = self.apps.with_secrets(issuer, now)
        return [secret.signing_key for secret in secrets] if app and app.project == project else []


def _why_unknown(secret: str) -> str:
    if secret.startswith(("npa_", "nps_")):
        return "This is an app's key or secret. Trade the two for a token at POST /v1/token, and send that."
    if secret.startswith(USER_PREFIX):
        return "This is a user token. Send it as `X-User-Token`, beside a public key."
    return f"This key is unknown or revoked. {_MAKE_A_KEY}"
