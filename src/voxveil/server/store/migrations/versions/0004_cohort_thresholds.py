"""An application that made CAM++ stricter keeps that strictness under its cohort."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

_PLAIN, _COHORT = "campplus-zh-en-common-advanced", "campplus-zh-en-common-advanced+cohort-1"
_FRONT_END = "/fbank80-povey-1"
_PLAIN_THRESHOLD, _COHORT_THRESHOLD = 0.5, 0.35


def upgrade() -> None:
    table = sa.table("calibrations", *map(sa.column, ("application_id", "model", "card")))
    connection = op.get_bind()
    for row in connection.execute(table.select().where(table.c.model == _PLAIN + _FRONT_END)).all():
        card = json.loads(row.card)
        if (strictness := card["threshold"] / _PLAIN_THRESHOLD) > 1:
            card |= {"weights": _COHORT, "threshold": round(strictness * _COHORT_THRESHOLD, 4)}
            carried = row.application_id, _COHORT + _FRONT_END, json.dumps(card)
            connection.execute(table.insert().values(carried))
