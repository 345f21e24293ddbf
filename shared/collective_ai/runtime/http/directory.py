"""Finds the user behind a token or a name. It follows the settings file, so that a token is given
and revoked with no restart."""

import hmac
import logging
import time

from collective_ai.runtime.settings import Settings, SettingsError
from collective_ai.runtime.settings.users import ADMIN, ANYONE, User, token_digest

log = logging.getLogger(__name__)

POLL_SECONDS = 1.0


class UserDirectory:
    def __init__(self, settings: Settings) -> None:
        self.admin_token: str | None = None
        self._file, self._content = settings.origin.file, b""
        self._next_poll = 0.0
        self._adopt(settings)

    def by_token(self, token: bytes) -> User | None:
        if self.admin_token and hmac.compare_digest(token, self.admin_token.encode()):
            return ADMIN
        return self._by_digest.get(token_digest(token)) if token else None

    def by_name(self, name: str) -> User | None:
        if user := self._by_name.get(name.casefold()):
            return user
        anyone = self._by_name.get(ANYONE)
        is_free = name.casefold() != ADMIN.name
        return User(name=name, role=anyone.role, room=anyone.room) if anyone and is_free else None

    def refresh(self) -> None:
        """A file that cannot be used leaves the users as they are. Focus says so in `status`."""
        if not self._file or time.monotonic() < self._next_poll:
            return
        self._next_poll = time.monotonic() + POLL_SECONDS
        try:
            if self._file.is_file() and (content := self._file.read_bytes()) != self._content:
                self._content = content
                self._adopt(Settings.load(self._file))
        except (OSError, SettingsError) as error:
            log.warning("the users stay as they are: %s", error)

    def _adopt(self, settings: Settings) -> None:
        # A port that has had a token is never opened to all again while it runs.
        self.admin_token = settings.http.secret_token() or self.admin_token
        self.needs_sign_in = bool(self.admin_token or settings.users)
        self._by_name = {each.name.casefold(): each for each in settings.users}
        self._by_digest = {each.token_sha256: each for each in settings.users}
