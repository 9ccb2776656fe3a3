"""Simulated card payments, with fraud labels that arrive late and a planted attack.

All of the numbers in this file are made up for the demo.
"""

from datetime import date, timedelta
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

REFERENCE_DAYS = 56  # The data starts with eight weeks of reference.
LIVE_DAYS = 42  # Six monitored weeks follow, up to today.
ATTACK_DAYS = 9  # The attack starts this many days before today.
DAYS_AHEAD = 30  # The data runs on past today, so that a scheduler that is left running finds a new window every night.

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
# Each kind of shop has its share of the payments, its median amount, and what it adds to the log-odds of fraud.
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
_COUNTRY_SHARES = {"US": 0.55, "GB": 0.2, "DE": 0.15, "BR": 0.1}
_PAYMENTS_BY_WEEKDAY = (2900, 2850, 2950, 3050, 3500, 3700, 2600)  # The week starts on Monday.

# Normal days differ a little from each other, as they do in real data.
_DAILY_VOLUME_SIGMA = 0.03
_DAILY_AMOUNT_SIGMA = 0.02
_DAILY_SHOP_CONCENTRATION = 4000  # The higher this Dirichlet concentration is, the steadier the mix of shops.

_NORMAL_PAYMENTS_PER_ATTACK = 14
_ATTACK_FRAUD_RATE = 0.9

# Card ages and label delays follow gamma distributions, given as (shape, scale in days).
_CARD_AGE_GAMMA = (2, 400)
_LABEL_DELAY_GAMMA = (3, 0.8)
_MAX_LABEL_DELAY_DAYS = 6.5  # Every label arrives within the monitor's `maturity` of 7 days.

_HOURS_PER_DAY = 24
_SECONDS_PER_HOUR = 3600


class _Behaviour(NamedTuple):
    """How one kind of payer behaves. Amounts are log-normal, and the hour of the day is normal."""

    amount_sigma: float
    mean_hour: float
    hour_sigma: float
    online_share: float


_CUSTOMER = _Behaviour(amount_sigma=0.7, mean_hour=14.5, hour_sigma=4, online_share=0.35)
_ATTACKER = _Behaviour(amount_sigma=0.15, mean_hour=3, hour_sigma=1, online_share=1)


def monitor(today: date) -> str:
    """Return the text of the monitor file, with dates that fit the data of `tables(today)`."""
    first = today - timedelta(days=REFERENCE_DAYS + LIVE_DAYS)
    last = first + timedelta(days=REFERENCE_DAYS - 1)
    return _MONITOR.format(first=first, last=last, attack=attack_start(today))


def attack_start(today: date) -> date:
    return today - timedelta(days=ATTACK_DAYS)


def tables(today: date, seed: int = 0) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return a table of scored payments and a table of their labels, which join on `payment_id`."""
    random = np.random.default_rng(seed)
    parts = []
    for offset in range(-REFERENCE_DAYS - LIVE_DAYS, DAYS_AHEAD):
        day = today + timedelta(days=offset)
        count = int(_PAYMENTS_BY_WEEKDAY[day.weekday()] * random.lognormal(0, _DAILY_VOLUME_SIGMA))
        parts.append(_simulate_day(random, day, count, attack=False))
        if day >= attack_start(today):
            parts.append(_simulate_day(random, day, count // _NORMAL_PAYMENTS_PER_ATTACK, attack=True))
    rows = pd.concat(parts).sort_values("paid_at", ignore_index=True)
    rows = rows.rename_axis("payment_id").reset_index()

    delay_days = np.minimum(random.gamma(*_LABEL_DELAY_GAMMA, len(rows)), _MAX_LABEL_DELAY_DAYS)
    delays = pd.to_timedelta(delay_days, unit="D").round("s")
    labels = rows[["payment_id", "is_fraud"]].assign(labeled_at=rows["paid_at"] + delays)
    return rows.drop(columns="is_fraud"), labels


def _simulate_day(random: np.random.Generator, day: date, count: int, attack: bool) -> pd.DataFrame:
    """Return `count` payments on one day, made either by customers or by the attacker."""
    payer = _ATTACKER if attack else _CUSTOMER
    shop_shares = random.dirichlet(_SHOPS["share"] * _DAILY_SHOP_CONCENTRATION)
    shop_names = ["gift_cards"] * count if attack else random.choice(_SHOPS.index, count, p=shop_shares)
    shops = _SHOPS.loc[shop_names]
    daily_amount_shift = random.normal(0, _DAILY_AMOUNT_SIGMA)
    amount = shops["median"].to_numpy() * random.lognormal(daily_amount_shift, payer.amount_sigma, count)
    hour = random.normal(payer.mean_hour, payer.hour_sigma, count) % _HOURS_PER_DAY
    card_age = random.gamma(*_CARD_AGE_GAMMA, count).round()
    online = random.random(count) < payer.online_share
    country = random.choice(list(_COUNTRY_SHARES), count, p=list(_COUNTRY_SHARES.values()))

    # The model's score is the true probability of ordinary fraud. It knows nothing about the attack.
    score = _fraud_probability(shops["risk"].to_numpy(), amount, online, card_age)
    is_fraud = random.random(count) < (_ATTACK_FRAUD_RATE if attack else score)
    return pd.DataFrame(
        {
            "paid_at": pd.Timestamp(day) + pd.to_timedelta((hour * _SECONDS_PER_HOUR).astype(int), unit="s"),
            "amount": amount.round(2),
            "merchant": shops.index,
            "country": country,
            "online": online,
            "hour": hour.astype(int),
            "card_age_days": card_age,
            "fraud_score": score,
            "is_fraud": is_fraud,
        }
    )


def _fraud_probability(
    shop_risk: np.ndarray, amount: np.ndarray, online: np.ndarray, card_age_days: np.ndarray
) -> np.ndarray:
    """Return the probability of ordinary fraud, from a logistic model in which each term adds to the log-odds."""
    intercept = -2.2
    amount_risk = 0.8 * np.log(amount / 50)
    online_risk = np.where(online, 1.3, 0)
    card_age_risk = -card_age_days / 450
    return expit(intercept + shop_risk + amount_risk + online_risk + card_age_risk)
