"""Finds the user behind a token or a name. It follows the settings file, so that a token is given
and revoked with no restart."""

import hmac
import logging

from collective_ai.runtime.http.settings_file import SettingsFile
from collective_ai.runtime.settings import Settings, SettingsError
from collective_ai.runtime.settings.users import ADMIN, ANYONE, User, token_digest

log = logging.getLogger(__name__)


class UserDirectory:
    def __init__(self, file: SettingsFile) -> None:
        self.admin_token: str | None = None
        self._file, self._version = file, 0
        self._adopt(file.started)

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
        if self._version == self._file.version:
            return
        self._version = self._file.version
        try:
            self._adopt(self._file.latest)
        except (OSError, SettingsError) as error:
            log.warning("the users stay as they are: %s", error)

    def _adopt(self, settings: Settings) -> None:
        # A port that has had a token is never opened to all again while it runs.
        self.admin_token = settings.http.secret_token() or self.admin_token
        self.needs_sign_in = bool(self.admin_token or settings.users)
        self._by_name = {each.name.casefold(): each for each in settings.users}
        self._by_digest = {each.token_sha256: each for each in settings.users}
