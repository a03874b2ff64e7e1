"""Names that several modules share."""

DOMAIN = "voxveil"
DEFAULT_PORT = 10302

CONF_SECRET = "secret"  # noqa: S105 - the name of a field
CONF_TRANSCRIBER = "transcriber"
CONF_PEOPLE = "people"
