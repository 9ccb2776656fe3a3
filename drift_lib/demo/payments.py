"""Simulated card payments, with fraud labels that come late and a planted attack."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
from scipy.special import expit

REFERENCE_DAYS, LIVE_DAYS, ATTACK_DAYS = 56, 42, 9
DAYS_AHEAD = 30  # so that a scheduler which is left running finds a new window every night

_MONITOR = """\
# Simulated data: card payments up to today, with fraud labels that arrive days later.
# The planted attack begins on {attack}: stolen cards buy gift cards at night, in amounts that the model trusts.
name: simulated_payments
source: {{path: ../data/simulated_payments.parquet}}
timestamp: paid_at
id: payment_id
reference: {{from: {first}, to: {last}}}
segments: [country]
contract:
  amount: {{min: 0, required: true}}
model: {{task: binary, score: fraud_score, threshold: 0.2}}
labels:
  source: {{path: ../data/simulated_labels.parquet}}
  column: is_fraud
  arrived: labeled_at
  maturity: 7d
"""
# Each kind of shop: its share of the payments, its median amount, and what it adds to the log-odds of fraud.
_SHOPS = pd.DataFrame(
    {
        "groceries": (0.38, 32, -0.8),
        "restaurants": (0.24, 24, -0.4),
        "fuel": (0.15, 48, 0.0),
        "clothing": (0.12, 65, 0.4),
        "electronics": (0.07, 190, 1.1),
        "travel": (0.035, 340, 0.9),
        "gift_cards": (0.005, 40, 0.2),
    },
    index=["share", "median", "risk"],
).T
_COUNTRIES = {"US": 0.55, "GB": 0.2, "DE": 0.15, "BR": 0.1}
_BY_WEEKDAY = (2900, 2850, 2950, 3050, 3500, 3700, 2600)


def monitor(today: date) -> str:
    first = today - timedelta(REFERENCE_DAYS + LIVE_DAYS)
    return _MONITOR.format(first=first, last=first + timedelta(REFERENCE_DAYS - 1), attack=attack_start(today))


def attack_start(today: date) -> date:
    return today - timedelta(ATTACK_DAYS)


def tables(today: date, seed: int = 0) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The payments and their labels."""
    random = np.random.default_rng(seed)
    parts = []
    for offset in range(-REFERENCE_DAYS - LIVE_DAYS, DAYS_AHEAD):
        day = today + timedelta(offset)
        count = int(_BY_WEEKDAY[day.weekday()] * random.lognormal(0, 0.03))
        parts.append(_payments(random, day, count, attack=False))
        if day >= attack_start(today):
            parts.append(_payments(random, day, count // 14, attack=True))
    rows = pd.concat(parts).sort_values("paid_at", ignore_index=True).rename_axis("payment_id").reset_index()
    wait = pd.to_timedelta(np.minimum(random.gamma(3, 0.8, len(rows)), 6.5), unit="D").round("s")
    labels = rows[["payment_id", "is_fraud"]].assign(labeled_at=rows["paid_at"] + wait)
    return rows.drop(columns="is_fraud"), labels


def _payments(random: np.random.Generator, day: date, count: int, attack: bool) -> pd.DataFrame:
    mix = random.dirichlet(_SHOPS["share"] * 4000)  # no two days are quite alike
    shops = _SHOPS.loc[["gift_cards"] * count if attack else random.choice(_SHOPS.index, count, p=mix)]
    amount = shops["median"].to_numpy() * random.lognormal(random.normal(0, 0.02), 0.15 if attack else 0.7, count)
    hour = random.normal(3 if attack else 14.5, 1 if attack else 4, count) % 24
    card_age = random.gamma(2, 400, count).round()
    online = random.random(count) < (1 if attack else 0.35)
    risk = expit(-2.2 + shops["risk"].to_numpy() + 0.8 * np.log(amount / 50) + 1.3 * online - card_age / 450)
    return pd.DataFrame(
        {
            "paid_at": pd.Timestamp(day) + pd.to_timedelta((hour * 3600).astype(int), unit="s"),
            "amount": amount.round(2),
            "merchant": shops.index,
            "country": random.choice(list(_COUNTRIES), count, p=list(_COUNTRIES.values())),
            "online": online,
            "hour": hour.astype(int),
            "card_age_days": card_age,
            "fraud_score": risk,  # the model knows the usual fraud exactly, and nothing of the attack
            "is_fraud": random.random(count) < (0.9 if attack else risk),
        }
    )
