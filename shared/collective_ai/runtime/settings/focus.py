"""Settings of the focus service: how much it keeps, and where pages go."""

from pydantic import BaseModel, ConfigDict, Field, HttpUrl, Secret, SecretStr


class FocusSettings(BaseModel):
    """The `[focus]` section."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    false_pages_per_week: float = Field(default=1.0, gt=0, allow_inf_nan=False)
    """The ceiling on pages by chance, for the whole deployment. Real faults are not limited."""
    page_bar: float = Field(default=1.0, gt=0, allow_inf_nan=False)
    """Multiplies the evidence that an incident needs to page: 2 is quieter, 0.5 more eager."""

    open_incidents_max: int = Field(default=20_000, ge=1)
    """Past this, the least deserving open incidents close as `expired`."""
    closed_incidents_max: int = Field(default=10_000, ge=0)
    """How many closed incidents the API remembers."""
    members_max: int = Field(default=400_000, ge=2)
    """Members of all remembered incidents together. One incident may hold half of them."""
    recent_gaps_max: int = Field(default=20_000, ge=1)
    """How many gaps the API remembers."""

    alertmanager_urls: tuple[HttpUrl, ...] = ()
    """Every Alertmanager replica, such as `http://alertmanager:9093`; not a load balancer."""
    alertmanager_token: SecretStr | None = None
    """Sent to Alertmanager as a bearer token."""
    alertmanager_firing_seconds: float = Field(default=35.0, ge=0, le=3600)
    """An alert fires there for at least this long. Keep it above Alertmanager's `group_wait`."""
    webhook_url: Secret[HttpUrl] | None = None
    """Gets a POST when an incident pages and when it closes. Such URLs often hold a key."""
    webhook_token: SecretStr | None = None
    """Sent to the webhook as a bearer token."""
    dashboard_url: HttpUrl | None = None
    """Where people reach the dashboard, for the links in alerts."""
